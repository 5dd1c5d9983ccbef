import java.math.BigDecimal;
import java.math.MathContext;
import java.math.RoundingMode;

/** The elementary functions to more than 25 digits, from their series. */
final class Exact {
  private static final MathContext DIGITS = new MathContext(40);
  private static final MathContext ANGLE_DIGITS = new MathContext(380);
  private static final BigDecimal TURN =
      arccotangent(5).multiply(BigDecimal.valueOf(32)).subtract(arccotangent(239).multiply(BigDecimal.valueOf(8)));
  private static final BigDecimal LN_10 = log(10);

  private Exact() {}

  static BigDecimal of(Function function, double x, double y) {
    return switch (function) {
      case SIN -> series(angle(x), 0, 1, 0, -1);
      case COS -> series(angle(x), 1, 0, -1, 0);
      case TAN -> of(Function.SIN, x, y).divide(of(Function.COS, x, y), DIGITS);
      case EXP -> exp(new BigDecimal(x));
      case LOG -> log(x);
      case LOG10 -> log(x).divide(LN_10, DIGITS);
      case POW -> exp(log(x).multiply(new BigDecimal(y)));
    };
  }

  private static BigDecimal arccotangent(int x) {
    BigDecimal sum = BigDecimal.ZERO;
    BigDecimal power = BigDecimal.ONE.divide(BigDecimal.valueOf(x), ANGLE_DIGITS);
    for (int order = 1; order < 600; order += 2) {
      sum = sum.add(power.divide(BigDecimal.valueOf(order), ANGLE_DIGITS), ANGLE_DIGITS);
      power = power.divide(BigDecimal.valueOf(-x * x), ANGLE_DIGITS);
    }
    return sum;
  }

  private static BigDecimal angle(double x) {
    BigDecimal angle = new BigDecimal(x);
    return angle.subtract(TURN.multiply(angle.divide(TURN, 0, RoundingMode.HALF_EVEN))).round(new MathContext(50));
  }

  /** The Taylor series of a function whose derivatives at zero repeat these. */
  private static BigDecimal series(BigDecimal x, int... derivatives) {
    MathContext digits = new MathContext(50);
    BigDecimal sum = BigDecimal.ZERO;
    BigDecimal term = BigDecimal.ONE;
    for (int order = 0; order < 2 || Math.abs(term.doubleValue()) > 1e-48; order++) {
      sum = sum.add(term.multiply(BigDecimal.valueOf(derivatives[order % derivatives.length])), digits);
      term = term.multiply(x).divide(BigDecimal.valueOf(order + 1), digits);
    }
    return sum;
  }

  private static BigDecimal exp(BigDecimal x) {
    return series(x.divide(BigDecimal.valueOf(4096), DIGITS), 1).pow(4096, new MathContext(48));
  }

  /** One step of Newton's method doubles the digits of an estimate. */
  private static BigDecimal log(double x) {
    BigDecimal estimate = new BigDecimal(StrictMath.log(x)).round(DIGITS);
    return estimate.add(new BigDecimal(x).multiply(exp(estimate.negate())).subtract(BigDecimal.ONE), DIGITS);
  }
}
