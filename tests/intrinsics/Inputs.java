import java.lang.reflect.Array;
import java.util.Random;

/** Random values, many of them at the edges of their types and of the routines' chunks. */
final class Inputs {
  static final Class<?>[] PRIMITIVES = {
    boolean.class, byte.class, char.class, short.class, int.class, long.class, float.class, double.class
  };

  private static final double[] EDGE_DOUBLES = {
    0, 0, 0.5, 1, 1, 1.5, 2, 2, 2.5, 3, 10, 0.49999999999999994, 0x1p31, 0x1p52, 0x1p52 - 0.5, 0x1p53, 0x1p63, Math.PI,
    Double.NaN, Double.POSITIVE_INFINITY, Double.MAX_VALUE, Double.MIN_VALUE, Double.MIN_NORMAL, Float.MAX_VALUE,
    Float.MIN_VALUE,
    // Of all doubles this lies nearest to a multiple of a quarter turn.
    0x1.6ac5b262ca1ffp849
  };

  final Target target;
  private final Random random;
  private int turn;

  Inputs(long seed, Target target) {
    this.random = new Random(seed);
    this.target = target;
  }

  /** The type of a parameter. A receiver is the first. */
  Class<?> type(int index) {
    return target.type().parameterType(index);
  }

  int below(int limit) {
    return random.nextInt(limit);
  }

  int upTo(int most) {
    return oneIn(3) ? pick(0, most) : below(most + 1);
  }

  boolean oneIn(int count) {
    return below(count) == 0;
  }

  @SafeVarargs
  final <T> T pick(T... choices) {
    return choices[below(choices.length)];
  }

  /** Takes each choice for two samples in a row, so that a few samples cover them all. */
  @SafeVarargs
  final <T> T inTurn(T... choices) {
    return choices[turn++ / 2 % choices.length];
  }

  long anyLong() {
    if (oneIn(2)) {
      return random.nextLong() >> pick(0, 0, 32, below(64));
    }
    return (1L << pick(0, 0, 5, 6, 7, 8, 15, 16, 31, 31, 32, 63, 63)) * pick(1, -1) + pick(-1, -1, 0, 0, 1);
  }

  int anyInt() {
    return (int) anyLong();
  }

  double anyDouble() {
    return switch (below(4)) {
      case 0 -> Double.longBitsToDouble(random.nextLong() & ~(1L << 61));
      case 1 -> (random.nextDouble() - 0.5) * pick(2, 20, 2000);
      default -> EDGE_DOUBLES[below(EDGE_DOUBLES.length)] * pick(1, -1);
    };
  }

  Object any(Class<?> type) {
    return switch (type.descriptorString()) {
      case "Z" -> oneIn(2);
      case "B" -> (byte) anyLong();
      case "C" -> (char) anyLong();
      case "S" -> (short) anyLong();
      case "I" -> anyInt();
      case "J" -> anyLong();
      case "F" -> (float) anyDouble();
      case "D" -> anyDouble();
      default -> type == Object.class ? pick("one", "two", 3, null) : pick("one", "two", null);
    };
  }

  /** Any value for each parameter. */
  Object[] anyArguments() {
    Object[] arguments = new Object[target.type().parameterCount()];
    for (int i = 0; i < arguments.length; i++) {
      arguments[i] = any(type(i));
    }
    return arguments;
  }

  int length() {
    return oneIn(2) ? below(10) : Math.max(0, pick(8, 16, 32, 32, 64, 128, 260) + below(5) - 2);
  }

  byte[] bytes(int length) {
    byte[] bytes = new byte[length];
    random.nextBytes(bytes);
    return bytes;
  }

  /** A long array repeats itself, since values are slow to draw. */
  Object array(Class<?> element, int length) {
    Object array = Array.newInstance(element, length);
    int drawn = Math.min(length, 13);
    for (int i = 0; i < drawn; i++) {
      Array.set(array, i, any(element));
    }
    for (int i = drawn; i < length; i += drawn) {
      System.arraycopy(array, 0, array, i, Math.min(drawn, length - i));
    }
    return array;
  }

  /** At times puts one argument out of bounds or makes it null. For methods that are safe with any arguments. */
  Object[] spoiled(Object... arguments) {
    int index = below(arguments.length);
    if (oneIn(5) && type(index) == int.class) {
      int number = (int) arguments[index];
      arguments[index] = pick(-1, number - 1, number + 1, number + 300, Integer.MAX_VALUE, Integer.MIN_VALUE);
    } else if (oneIn(15) && !type(index).isPrimitive()) {
      arguments[index] = null;
    }
    return arguments;
  }

  static Object[] of(Object... arguments) {
    return arguments;
  }
}
