import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.InputStream;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.nio.ByteBuffer;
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

  /** The bytes of its constants spell "THE LONG" and "HALF". */
  static final class Template implements LongUnaryOperator {
    static int select(int x) {
      return switch (x) {
        case 0x48414c46 -> 1;
        case 7 -> 2;
        default -> 3;
      };
    }

    @Override
    public long applyAsLong(long x) {
      return x * 31 ^ 0x544845204c4f4e47L;
    }
  }

  /** A class with the key among its constants, as a compiler of rules or queries would make it. */
  static Class<?> generate() throws Exception {
    try (InputStream file = Secrets.class.getResourceAsStream("Secrets$Template.class")) {
      String key = new String(ByteBuffer.allocate(8).putLong(KEY).array(), ISO_8859_1);
      String text = new String(file.readAllBytes(), ISO_8859_1).replace("THE LONG", key).replace("HALF", key.substring(0, 4));
      return MethodHandles.lookup().defineClass(text.getBytes(ISO_8859_1));
    }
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
    LongUnaryOperator generated = (LongUnaryOperator) generate().getDeclaredConstructor().newInstance();
    long x = 0;
    for (int i = 0; i < 60_000; i++) {
      x = generated.applyAsLong(invoke(mix(x))) + Template.select((int) x);
    }
    System.out.println(x);
  }
}
