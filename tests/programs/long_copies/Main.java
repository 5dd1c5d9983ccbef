import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.zip.CRC32;

/** Operations on arrays too long to be done without a poll, in code that was compiled for short ones. */
public class Main {
  static final int LONG = 2_700_001;
  static volatile Object garbage;

  static void say(String label, Object value) {
    System.out.println(label + ": " + value);
  }

  static int[] numbers(int length) {
    int[] numbers = new int[length];
    Arrays.setAll(numbers, index -> index * 0x9e3779b1);
    return numbers;
  }

  static int shifted(int length, int from, int to) {
    int[] numbers = numbers(length);
    System.arraycopy(numbers, from, numbers, to, length - Math.max(from, to));
    return Arrays.hashCode(numbers.clone());
  }

  static String narrowed(int length) {
    Object[] source = new Object[length];
    Arrays.fill(source, "text");
    source[length - 2] = 1;
    String[] target = new String[length];
    try {
      System.arraycopy(source.clone(), 0, target, 0, length);
    } catch (ArrayStoreException expected) {
      return Arrays.asList(target).indexOf(null) + " of " + length;
    }
    return "all";
  }

  static String digested(int length) throws Exception {
    ByteBuffer buffer = ByteBuffer.allocateDirect(4 * length + 12).order(ByteOrder.BIG_ENDIAN);
    buffer.asIntBuffer().put(numbers(length));
    buffer.put(12, buffer, 0, 4 * length);
    byte[] bytes = new byte[4 * length];
    buffer.get(bytes);
    byte[] other = Arrays.copyOf(bytes, bytes.length);
    Arrays.fill(other, 5, other.length - 1, (byte) 7);
    CRC32 crc = new CRC32();
    crc.update(other);
    crc.update(buffer.clear());
    return crc.getValue() + " " + Arrays.mismatch(bytes, bytes.clone()) + " "
        + Arrays.hashCode(MessageDigest.getInstance("SHA-256").digest(bytes));
  }

  public static void main(String[] args) throws Exception {
    for (int i = 0; i < 20_000; i++) shifted(40, i & 3, 2);
    Thread allocator = new Thread(() -> {
      while (true) garbage = new byte[500];
    });
    allocator.setDaemon(true);
    allocator.start();
    for (int length : new int[] {40, LONG}) {
      say("copied up", shifted(length, 0, 3));
      say("copied down", shifted(length, 3, 0));
      say("copied until an element does not fit", narrowed(length));
      say("copied, filled and digested as bytes", digested(length));
    }
    for (int round = 0; round < 12; round++) {
      long[] fresh = new long[LONG];
      if (Arrays.stream(fresh).anyMatch(value -> value != 0)) say("not zeroed in round", round);
      Arrays.fill(fresh, -1);
    }
  }
}
