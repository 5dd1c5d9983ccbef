import java.lang.reflect.Array;

/** Copying, filling, comparing and hashing arrays. */
final class ArrayCases {
  private static final String SUPPORT = "jdk/internal/util/ArraysSupport";

  private ArrayCases() {}

  static void register() {
    Case.of("java/lang/System", "arraycopy", ArrayCases::copy).sampled(600, 100);
    Case.of("java/util/Arrays", "fill", ArrayCases::fill);
    Case.of("java/util/Arrays", "copyOf|copyOfRange", ArrayCases::copyOf).sampled(200, 60);
    Case.of("java/util/DualPivotQuicksort", "sort", ArrayCases::sort).sampled(60, 4);
    Case.of(SUPPORT, "vectorizedMismatch", ArrayCases::mismatch)
        .sampled(150, 6)
        .showing(arguments -> Inputs.of(arguments[0], arguments[2], arguments[4], arguments[5]))
        .judgedBy(ArrayCases::firstMismatch);
    Case.of(SUPPORT, "vectorizedHashCode", ArrayCases::hash).sampled(150, 6);
  }

  private static Object[] copy(Inputs in) {
    Class<?> element = in.oneIn(4) ? in.pick(Object.class, String.class) : in.pick(Inputs.PRIMITIVES);
    Class<?> other = element.isPrimitive() && !in.oneIn(20) ? element : in.pick(Object.class, String.class, int.class);
    Object source = in.array(element, element.isPrimitive() ? in.length() : in.below(40));
    Object target = in.oneIn(3) ? source : in.array(other, Array.getLength(source) + in.below(4));
    int count = in.upTo(Array.getLength(source));
    int from = in.upTo(Array.getLength(source) - count);
    return in.spoiled(in.oneIn(40) ? "text" : source, from, target, in.upTo(Array.getLength(target) - count), count);
  }

  private static Object[] copyOf(Inputs in) {
    int length = in.length();
    Object original = in.array(in.pick(Object.class, String.class), length);
    int start = in.upTo(length);
    int end = start + in.upTo(length);
    return in.target.type().parameterCount() == 2
        ? Inputs.of(in.oneIn(15) ? null : original, in.oneIn(15) ? -1 : end)
        : Inputs.of(original, in.oneIn(8) ? in.pick(-1, length + 1, end + 1, Integer.MIN_VALUE) : start, end);
  }

  private static Object[] fill(Inputs in) {
    Class<?> element = in.type(0).getComponentType();
    int length = in.length();
    int end = in.upTo(length);
    return in.target.type().parameterCount() == 2
        ? Inputs.of(in.oneIn(20) ? null : in.array(element, length), in.any(element))
        : in.spoiled(in.array(element, length), in.upTo(end), end, element == int.class ? 7 : in.any(element));
  }

  /** The JDK has dealt with NaN and negative zero before it calls the method. */
  private static Object[] sort(Inputs in) {
    Class<?> element = in.type(1).getComponentType();
    int length = in.oneIn(6) ? 300 + in.below(300) : in.length();
    Object array = in.array(element, length);
    boolean startsWithRun = in.oneIn(3);
    for (int i = 0; i < length; i++) {
      double value = Array.getDouble(array, i);
      if (value == 0 || Double.isNaN(value) || startsWithRun && i < length / 2) {
        Array.setInt(array, i, i);
      }
    }
    int low = in.upTo(Math.min(length, 3));
    return Inputs.of(null, array, 0, low, length - in.upTo(Math.min(length - low, 3)));
  }

  private static Object[] mismatch(Inputs in) throws ReflectiveOperationException {
    int shift = in.below(4);
    int count = in.length();
    int skipped = in.below(3) << shift;
    byte[] left = in.bytes(count << shift);
    byte[] right = new byte[skipped + left.length];
    System.arraycopy(left, 0, right, skipped, left.length);
    if (count > 0 && !in.oneIn(4)) {
      right[skipped + in.upTo(left.length - 1)] ^= (byte) (1 << in.below(8));
    }
    long base = UnsafeCases.baseOffset(byte[].class);
    return Inputs.of(left, base, right, base + skipped, count, shift);
  }

  /** A negative result leaves the last few elements to the caller. How many is not specified. */
  private static Object firstMismatch(Object[] arguments, Object result) {
    byte[] left = (byte[]) arguments[0];
    byte[] right = (byte[]) arguments[2];
    int shift = (int) arguments[5];
    if ((int) result >= 0) {
      return result;
    }
    for (int i = left.length - (~(int) result << shift); i < left.length; i++) {
      if (left[i] != right[right.length - left.length + i]) {
        return i >> shift;
      }
    }
    return -1;
  }

  /** The last argument is an operand of newarray. Bytes may also be read as unsigned or as chars. */
  private static Object[] hash(Inputs in) {
    int view = in.pick(4, 5, 5, 8, 9, 10);
    boolean isUtf16 = view == 5 && in.oneIn(2);
    Class<?> element = view == 10 ? int.class : view == 9 ? short.class : view == 5 && !isUtf16 ? char.class : byte.class;
    int length = in.length();
    int count = in.upTo(length);
    Object array = in.array(element, isUtf16 ? 2 * length : length);
    return Inputs.of(array, in.upTo(length - count), count, in.anyInt(), view);
  }
}
