import java.lang.reflect.Modifier;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.BitSet;

/** Before version 53 any method of a class may assign its final fields, which javac has no way to write. */
final class OldClasses {
  private static final int VERSION_OFFSET = 6;
  private static final short OLD_VERSION = 52;

  private OldClasses() {}

  /** Makes final the fields whose names start with "reassigned", and makes their class an old one. */
  static byte[] withReassignedFinals(byte[] bytes) {
    ByteBuffer file = ByteBuffer.wrap(bytes).position(VERSION_OFFSET + 2);
    BitSet names = readPool(file);
    skip(file, 6);
    skip(file, 2 * file.getChar());
    for (int fields = file.getChar(); fields > 0; fields--) {
      int start = file.position();
      int access = file.getChar();
      if (names.get(file.getChar())) {
        file.putChar(start, (char) (access | Modifier.FINAL)).putShort(VERSION_OFFSET, OLD_VERSION);
      }
      skip(file, 2);
      for (int attributes = file.getChar(); attributes > 0; attributes--) {
        skip(file, 2);
        skip(file, file.getInt());
      }
    }
    return bytes;
  }

  /** Returns the indices of the names that mark such fields. The tags are those of JVMS 4.4. */
  private static BitSet readPool(ByteBuffer file) {
    BitSet names = new BitSet();
    for (int index = 1, count = file.getChar(); index < count; index++) {
      switch (file.get()) {
        case 1 -> {
          byte[] text = new byte[file.getChar()];
          file.get(text);
          names.set(index, new String(text, StandardCharsets.ISO_8859_1).startsWith("reassigned"));
        }
        case 5, 6 -> {
          skip(file, 8);
          index++;
        }
        case 7, 8, 16 -> skip(file, 2);
        case 15 -> skip(file, 3);
        default -> skip(file, 4);
      }
    }
    return names;
  }

  private static void skip(ByteBuffer file, int count) {
    file.position(file.position() + count);
  }
}
