import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.Locale;
import java.util.Random;

/** Prints each way in which a function breaks its specification, and how many there are. */
public final class Bounds {
  /** Multiplies the number of samples, for a deeper search than the test suite's. */
  private static final int SCALE = Integer.getInteger("scale", 1);

  private static final double[] SPECIAL = {
    0, Double.MIN_VALUE, Double.MIN_NORMAL, 0.5, Math.nextDown(1.0), 1, Math.nextUp(1.0), 2, 2.5, 3, 710, 746, 751,
    0x1p53 - 1, 0x1p53, 0x1p63, 0x1p64, Double.MAX_VALUE, Double.POSITIVE_INFINITY, Double.NaN
  };

  private final Function function;
  private final Random random = new Random(1);
  private int faults;

  private Bounds(Function function) {
    this.function = function;
  }

  public static void main(String[] args) {
    for (Function function : Function.values()) {
      Bounds bounds = new Bounds(function);
      bounds.checkAccuracy();
      bounds.checkMonotonicity();
      bounds.checkSpecialCases();
      bounds.checkExactCases();
      System.out.println(function.name().toLowerCase(Locale.ROOT) + ": " + bounds.faults + " faults");
    }
  }

  private void require(boolean holds, String rule, double x, double y) {
    if (!holds && faults++ < 5) {
      System.out.printf("%s(%a, %a) = %a is not %s%n", function, x, y, function.apply(x, y), rule);
    }
  }

  private void checkAccuracy() {
    for (int i = 0; i < 400 * SCALE; i++) {
      double x = function.anyX(random);
      double y = function == Function.POW ? function.anyY(random, x) : 0;
      BigDecimal exact = Exact.of(function, x, y);
      double result = function.apply(x, y);
      boolean isAbovePrevious = exact.compareTo(new BigDecimal(Math.nextDown(result))) > 0;
      require(isAbovePrevious && exact.compareTo(new BigDecimal(Math.nextUp(result))) < 0, "within an ulp", x, y);
    }
  }

  /** Walks through runs of adjacent arguments. */
  private void checkMonotonicity() {
    for (int i = 0; i < 5000 * SCALE; i++) {
      double middle = function.anyX(random);
      double y = function == Function.POW ? function.anyY(random, middle) : 0;
      double x = middle - 8 * Math.ulp(middle);
      for (int step = 0; step < 16 && (function.compareTo(Function.EXP) >= 0 || Math.ulp(x) < 1); step++) {
        double next = Math.nextUp(x);
        double direction = function.direction(x, y);
        boolean passesPole = function == Function.TAN && StrictMath.cos(x) * StrictMath.cos(next) < 0;
        if (direction == function.direction(next, y) && !passesPole) {
          require(!(direction * (function.apply(next, y) - function.apply(x, y)) < 0), "monotonic", x, y);
        }
        if (function == Function.POW) {
          require(!((x - 1) * (Math.pow(x, Math.nextUp(y)) - Math.pow(x, y)) < 0), "monotonic in y", x, y);
        }
        x = next;
      }
    }
  }

  /** The two classes specify the same special cases, whose results are zeros, ones, infinities and NaN. */
  private void checkSpecialCases() {
    for (int i = 0; i < 2 * SPECIAL.length; i++) {
      for (int j = 0; j < 2 * SPECIAL.length; j++) {
        double x = SPECIAL[i / 2] * (i % 2 == 0 ? 1 : -1);
        double y = SPECIAL[j / 2] * (j % 2 == 0 ? 1 : -1);
        double strict = function.applyStrictly(x, y);
        long apart = Double.doubleToLongBits(function.apply(x, y)) - Double.doubleToLongBits(strict);
        boolean isSpecial = strict == 0 || !Double.isFinite(strict) || x == 0 || function == Function.POW && y == 0;
        require(apart == 0 || !isSpecial && (apart == 1 || apart == -1), "as in StrictMath", x, y);
      }
    }
  }

  private void checkExactCases() {
    for (int power = 0; function == Function.LOG10 && power <= 22; power++) {
      double x = BigInteger.TEN.pow(power).doubleValue();
      require(Math.log10(x) == power, "exact", x, 0);
    }
    for (int i = 0; function == Function.POW && i < 2000; i++) {
      double x = function.anyX(random);
      require(Math.pow(x, 1) == x, "exact", x, 1);
      require(Math.pow(x, 0.5) == Math.sqrt(x), "the square root", x, 0.5);
      BigInteger base = BigInteger.valueOf(i - 1000);
      BigInteger exact = base;
      for (int y = 1; y < 1024 && exact.bitLength() < 1024; y++, exact = exact.multiply(base)) {
        if (exact.abs().bitLength() - exact.getLowestSetBit() > 53) {
          break;
        }
        require(Math.pow(i - 1000, y) == exact.doubleValue(), "exact", i - 1000, y);
      }
    }
  }
}
