import java.math.BigInteger;
import java.util.Arrays;
import java.util.Objects;

/** Arithmetic, bits, boxes and index checks. */
final class NumberCases {
  private static final String MATH = "java/lang/Math java/lang/StrictMath";
  private static final String WORDS = "java/lang/Integer java/lang/Long";
  private static final String BIG = "java/math/BigInteger";

  private NumberCases() {}

  static void register() {
    String exact = "sqrt|abs|floor|ceil|rint|min|max|multiplyHigh|multiplyExact";
    Case.of(MATH, exact, Inputs::anyArguments).sampled(100, 12);
    Case.of(MATH, "fma", Inputs::anyArguments).sampled(20, 6);
    for (String name : new String[] {"sin", "cos", "tan", "exp", "log", "log10", "pow"}) {
      Case.of("java/lang/Math", name, Inputs::anyArguments)
          .sampled(100, name.equals("pow") ? 40 : 6)
          .judgedBy((arguments, result) -> judgeElementary(name, arguments, (double) result));
    }
    Case.of("java/lang/Math", "asin|acos|atan|atan2", Inputs::anyArguments).sampled(100, 40);
    String bits = "numberOfLeadingZeros|numberOfTrailingZeros|bitCount|reverseBytes|rotateLeft|compress|expand";
    Case.of(WORDS + " java/lang/Short java/lang/Character", bits, Inputs::anyArguments).sampled(100, 12);
    String casts = "floatToRawIntBits|intBitsToFloat|doubleToRawLongBits|longBitsToDouble";
    Case.of("java/lang/Float java/lang/Double", casts, Inputs::anyArguments).sampled(100, 12);
    Case.of("java/lang/Float", "float16ToFloat", Inputs::anyArguments).sampled(200, 12);
    Case.of("java/lang/Float", "floatToFloat16", NumberCases::nearHalf).sampled(300, 12);
    Case.of(WORDS, "valueOf", Inputs::anyArguments)
        .sampled(100, 12)
        .judgedBy((arguments, box) -> Inputs.of(box, box == arguments[0]));
    Case.of("jdk/internal/util/Preconditions", "checkIndex", NumberCases::indexCheck).sampled(100, 12);

    Case.of(BIG, "implMultiplyToLen", NumberCases::product);
    Case.of(BIG, "implSquareToLen", NumberCases::square);
    Case.of(BIG, "implMontgomeryMultiply|implMontgomerySquare", NumberCases::montgomery)
        .sampled(20, 2)
        .showing(arguments -> Arrays.copyOf(arguments, arguments.length - 1))
        .judgedBy((arguments, result) -> Arrays.copyOf((int[]) result, (int) arguments[arguments.length - 3]));
  }

  /** The result may differ from StrictMath's in its last bit, but not from tier to tier. */
  private static Object judgeElementary(String name, Object[] arguments, double result) throws Exception {
    Class<?>[] types = arguments.length == 1 ? new Class<?>[] {double.class} : new Class<?>[] {double.class, double.class};
    double strict = (double) StrictMath.class.getMethod(name, types).invoke(null, arguments);
    Object interpreted = Math.class.getMethod(name, types).invoke(null, arguments);
    long apart = Math.abs(Double.doubleToLongBits(result) - Double.doubleToLongBits(strict));
    boolean isClose = apart == 0 || apart == 1 && Double.isFinite(strict);
    return isClose && Objects.equals(interpreted, result) ? strict : Inputs.of(result, "interpreted", interpreted);
  }

  /** Mostly a float in the range of the short ones, at or next to a tie. */
  private static Object[] nearHalf(Inputs in) {
    int bits = in.below(2) << 31 | 100 + in.below(46) << 23 | in.below(1 << 11) << 12;
    return in.oneIn(4) ? in.anyArguments() : Inputs.of(Float.intBitsToFloat(bits + in.below(3) - 1));
  }

  private static Object[] indexCheck(Inputs in) {
    long length = in.oneIn(4) ? in.anyLong() : in.length();
    long index = in.oneIn(4) ? in.anyLong() : in.pick(0L, length - 1, length, length / 2);
    return in.type(0) == int.class ? Inputs.of((int) index, (int) length, null) : Inputs.of(index, length, null);
  }

  private static int[] digits(Inputs in, int count) {
    int[] digits = (int[]) in.array(int.class, count);
    if (in.oneIn(6)) {
      Arrays.fill(digits, -1);
    }
    return digits;
  }

  private static Object[] product(Inputs in) {
    int left = 1 + in.below(12);
    int right = 1 + in.below(12);
    int[] target = digits(in, left + right + in.below(2));
    return Inputs.of(digits(in, left + in.below(2)), left, digits(in, right), right, target);
  }

  private static Object[] square(Inputs in) {
    int count = 1 + in.below(14);
    return Inputs.of(digits(in, count + in.below(2)), count, digits(in, 2 * count), 2 * count);
  }

  /** Factors below an odd modulus of an even number of digits. Beyond the result, the product's array is scratch. */
  private static Object[] montgomery(Inputs in) {
    int count = 2 + 2 * in.below(6);
    int[] modulus = digits(in, count);
    modulus[0] |= in.pick(1, Integer.MIN_VALUE);
    modulus[count - 1] |= 1;
    int[] left = digits(in, count);
    int[] right = digits(in, count);
    left[0] = modulus[0] - 1;
    right[0] = modulus[0] >>> 1;
    long lowest = (long) modulus[count - 2] << 32 | modulus[count - 1] & 0xffffffffL;
    long inverse = -BigInteger.valueOf(lowest).modInverse(BigInteger.ONE.shiftLeft(64)).longValue();
    int[] product = new int[2 * count];
    return in.target.name().endsWith("Square")
        ? Inputs.of(left, modulus, count, inverse, product)
        : Inputs.of(left, right, modulus, count, inverse, product);
  }
}
