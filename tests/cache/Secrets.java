import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.util.List;
import java.util.function.LongUnaryOperator;

/** Puts the number and the text that it is given wherever a compiler would fold them. */
public final class Secrets {
  static final long KEY = Long.parseUnsignedLong(System.getenv("KEY"), 16);
  static final int HALF = (int) KEY;
  static final double REAL = Double.longBitsToDouble(KEY);
  static final Long BOXED = KEY;
  static final long[] ARRAY = {KEY};
  static final Pair PAIR = new Pair(KEY, HALF);
  static final List<Long> LIST = List.of(KEY);
  static final LongUnaryOperator CLOSURE = closure(KEY);
  static final MethodHandle HANDLE = MethodHandles.constant(long.class, KEY);
  static final String PASSWORD = System.getProperty("password").intern();

  record Pair(long first, int second) {}

  enum Vault {
    ONLY;

    final long key = KEY;
  }

  static LongUnaryOperator closure(long key) {
    return x -> x ^ key;
  }

  static long mix(long x) {
    // The search must find this literal, or it proves nothing.
    x = x * 31 ^ 0x1badc0de5eed1234L;
    x = (x ^ KEY) * 31 + ((int) x ^ HALF) + (long) (x * REAL);
    x = ((x ^ BOXED) * 31 ^ ARRAY[0]) * 31 ^ PAIR.first();
    x = (x * 31 ^ LIST.get(0)) * 31 ^ Vault.ONLY.key;
    x = CLOSURE.applyAsLong(x * 31);
    return x + ((int) x ^ PASSWORD.hashCode()) + PASSWORD.charAt((int) x & 7) + (PASSWORD + (x & 1)).length();
  }

  static long invoke(long x) throws Throwable {
    return x * 31 ^ (long) HANDLE.invokeExact();
  }

  public static void main(String[] args) throws Throwable {
    long x = 0;
    for (int i = 0; i < 60_000; i++) {
      x = invoke(mix(x));
    }
    System.out.println(x);
  }
}
