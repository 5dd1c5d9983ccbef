import java.lang.invoke.MethodHandles;
import java.lang.reflect.Array;

/** What a generated program extends: how the driver steers it, and how it reports what it computes. */
public abstract class Program {
  public interface Function {
    int apply(int x) throws Throwable;
  }

  public static final class Failure extends RuntimeException {
    private static final long serialVersionUID = 1;
    final int code;

    public Failure(int code) {
      this.code = code;
    }
  }

  public static final Function NEGATE = x -> -x;

  /** A number that is not negative, and differs from call to call. */
  public static int noise;

  /** What a program takes for a constant as it is initialized. */
  public static int setting;

  public static Plugins plugins;

  /** A bit for each oddity that is on. */
  static int oddities;

  /** The digest of all that the program has seen. */
  static long seen;

  final int entryCount;
  final int oddityCount;
  final MethodHandles.Lookup lookup;

  protected Program(int entryCount, int oddityCount, MethodHandles.Lookup lookup) {
    this.entryCount = entryCount;
    this.oddityCount = oddityCount;
    this.lookup = lookup;
  }

  /** Gives the static fields fresh values, since unusual ones may have spread to them. */
  public abstract void reset();

  /** Sets the inputs for the oddities that are on. */
  public abstract void vary();

  public abstract void enter(int entry, int a, int b, long c) throws Throwable;

  public static boolean isOdd(int oddity) {
    return (oddities >> oddity & 1) != 0;
  }

  public static void see(long value) {
    seen = seen * 31 + value;
  }

  public static void see(boolean value) {
    see(value ? 1 : 2);
  }

  public static void see(double value) {
    see(Double.doubleToLongBits(value));
  }

  public static void see(Object value) {
    see(Digests.of(value, 0));
  }

  /** Is never inlined, and so hides what is known of its argument. */
  public static Object opaque(Object value) {
    return value;
  }

  /** Fills an array of primitives with noise. */
  public static <T> T scrambled(T array) {
    long bits = noise;
    for (int i = Array.getLength(array) - 1; i >= 0; i--) {
      bits = bits * 6364136223846793005L + 1442695040888963407L;
      long value = bits >> (bits >>> 59);
      if (array instanceof boolean[] booleans) {
        booleans[i] = value < 0;
      } else if (array instanceof byte[] bytes) {
        bytes[i] = (byte) (value >> 24);
      } else if (array instanceof char[] chars) {
        chars[i] = (char) (value >> 24);
      } else if (array instanceof short[] shorts) {
        shorts[i] = (short) (value >> 24);
      } else if (array instanceof int[] ints) {
        ints[i] = (int) (value >> 32);
      } else if (array instanceof long[] longs) {
        longs[i] = value;
      } else if (array instanceof float[] floats) {
        floats[i] = (value >> 40) / 64f;
      } else {
        ((double[]) array)[i] = (value >> 32) / 1000.0;
      }
    }
    return array;
  }
}
