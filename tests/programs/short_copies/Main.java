import java.lang.reflect.Array;
import java.util.Arrays;

/** Copies of a few primitives move just those, for every type, count and overlap, up to an array's very end. */
public class Main {
  static final int LENGTH = 40;
  static final Class<?>[] TYPES = {
    boolean.class, byte.class, char.class, short.class, int.class, float.class, long.class, double.class
  };

  static void copy(int type, Object source, int from, Object target, int to, int count) {
    switch (type) {
      case 0 -> System.arraycopy((boolean[]) source, from, (boolean[]) target, to, count);
      case 1 -> System.arraycopy((byte[]) source, from, (byte[]) target, to, count);
      case 2 -> System.arraycopy((char[]) source, from, (char[]) target, to, count);
      case 3 -> System.arraycopy((short[]) source, from, (short[]) target, to, count);
      case 4 -> System.arraycopy((int[]) source, from, (int[]) target, to, count);
      case 5 -> System.arraycopy((float[]) source, from, (float[]) target, to, count);
      case 6 -> System.arraycopy((long[]) source, from, (long[]) target, to, count);
      case 7 -> System.arraycopy((double[]) source, from, (double[]) target, to, count);
      default -> throw new AssertionError(type);
    }
  }

  static Object filled(int type, int first) {
    Object array = Array.newInstance(TYPES[type], LENGTH);
    for (int index = 0; index < LENGTH; index++) {
      int number = first + index;
      switch (type) {
        case 0 -> Array.setBoolean(array, index, number % 3 == 0);
        case 2 -> Array.setChar(array, index, (char) -number);
        default -> Array.setByte(array, index, (byte) -number);
      }
    }
    return array;
  }

  static int hashOfCopies(int type) {
    int hash = 0;
    for (int count = 0; count <= LENGTH; count++) {
      int spare = LENGTH - count;
      for (int from : new int[] {0, spare / 3, spare}) {
        for (int to : new int[] {0, spare / 2, spare}) {
          Object source = filled(type, 1);
          Object target = filled(type, 50);
          copy(type, source, from, target, to, count);
          copy(type, source, from, source, to, count);
          hash = 31 * hash + Arrays.deepHashCode(new Object[] {source, target});
        }
      }
    }
    return hash;
  }

  static String constantCounts(long[] longs, byte[] bytes) {
    System.arraycopy(longs, 0, longs, 1, 4);
    System.arraycopy(longs, 1, longs, 0, 5);
    System.arraycopy(bytes, 7, bytes, 8, 32);
    System.arraycopy(bytes, 1, bytes, 0, 33);
    System.arraycopy(bytes, LENGTH, bytes, 0, 0);
    return Arrays.hashCode(longs) + " " + Arrays.hashCode(bytes);
  }

  public static void main(String[] args) {
    for (int round = 0; round < 6; round++) {
      for (int type = 0; type < TYPES.length; type++) {
        System.out.println(TYPES[type] + ": " + hashOfCopies(type));
      }
      String hashes = "";
      for (int repeat = 0; repeat < 500; repeat++) {
        hashes = constantCounts((long[]) filled(6, 1), (byte[]) filled(1, 1));
      }
      System.out.println(hashes);
    }
  }
}
