import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;

/** Replaces a method's code by a call of a static method of {@link Probe}. JDK 25 has no ASM, and JDK 17 no other way. */
public class ClassEditor {
  static final int INVOKESTATIC = 0xb8;

  /** {@code load} pushes the one argument, and {@code end} returns. */
  static byte[] delegate(byte[] file, String method, int load, String probe, String descriptor, int end) {
    ByteBuffer in = ByteBuffer.wrap(file).position(8);
    int count = in.getChar();
    Map<Integer, String> texts = readPool(in, count);
    int poolEnd = in.position();
    skip(in, 6);
    skip(in, 2 * in.getChar());
    findCode(in, texts, "");
    int code = findCode(in, texts, method), codeEnd = code + 4 + in.getInt(code);

    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (DataOutputStream out = new DataOutputStream(bytes)) {
      out.write(file, 0, 8);
      out.writeShort(count + 6);
      out.write(file, 10, poolEnd - 10);
      for (String text : new String[] {"Probe", probe, descriptor}) {
        out.write(1);
        out.writeUTF(text);
      }
      write(out, 7, count);
      write(out, 12, count + 1, count + 2);
      write(out, 10, count + 3, count + 4);
      out.write(file, poolEnd, code - poolEnd);
      out.writeInt(17);
      out.write(new byte[] {0, 2, 0, 2, 0, 0, 0, 5, (byte) load});
      write(out, INVOKESTATIC, count + 5);
      write(out, end, 0, 0);
      out.write(file, codeEnd, file.length - codeEnd);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return bytes.toByteArray();
  }

  static void write(DataOutputStream out, int tag, int... shorts) throws IOException {
    out.write(tag);
    for (int value : shorts) out.writeShort(value);
  }

  static void skip(ByteBuffer in, int bytes) {
    in.position(in.position() + bytes);
  }

  static Map<Integer, String> readPool(ByteBuffer in, int count) {
    Map<Integer, String> texts = new HashMap<>();
    for (int index = 1; index < count; index++) {
      int tag = in.get();
      int size = switch (tag) {
        case 1 -> in.getChar();
        case 5, 6 -> 8;
        case 7, 8, 16 -> 2;
        case 15 -> 3;
        default -> 4;
      };
      if (tag == 1) texts.put(index, new String(in.array(), in.position(), size, StandardCharsets.UTF_8));
      if (tag == 5 || tag == 6) index++;
      skip(in, size);
    }
    return texts;
  }

  /** Reads a list of members, and returns where the length of the wanted one's code stands. */
  static int findCode(ByteBuffer in, Map<Integer, String> texts, String wanted) {
    int found = -1;
    for (int members = in.getChar(); members > 0; members--) {
      skip(in, 2);
      String member = texts.get((int) in.getChar()).concat(texts.get((int) in.getChar()));
      for (int attributes = in.getChar(); attributes > 0; attributes--) {
        if (texts.get((int) in.getChar()).equals("Code") && member.equals(wanted)) found = in.position();
        skip(in, in.getInt());
      }
    }
    return found;
  }
}
