import java.util.Random;
import java.util.function.DoubleBinaryOperator;
import java.util.function.DoubleUnaryOperator;

/** Values that come together from two paths that are both hot: the lesser or greater number, constants, and new arrays. */
public class Main {
  static final double[] SPECIAL = {Double.NaN, 0.0, -0.0, 1, -1, Double.POSITIVE_INFINITY};

  static final DoubleUnaryOperator HALF = x -> x / 2, TWICE = x -> x * 2;

  static void check(String label, DoubleBinaryOperator operation) {
    Random random = new Random(1);
    double sum = 0;
    for (int i = 0; i < 30_000; i++) {
      sum += operation.applyAsDouble(random.nextDouble(), random.nextDouble());
      sum += operation.applyAsDouble(SPECIAL[i % 3], SPECIAL[i % 5]) == 0 ? 1 : 0;
    }
    StringBuilder results = new StringBuilder();
    for (double left : SPECIAL) {
      for (double right : SPECIAL) {
        results.append(' ').append(operation.applyAsDouble(left, right));
      }
    }
    System.out.println(label + ": " + sum + results);
  }

  static double[] ordered(double a, double b) {
    return a < b ? new double[] {a, b} : new double[] {b, a};
  }

  static double[] escaped;

  public static void main(String[] args) {
    check("less", (a, b) -> a < b ? a : b);
    check("greater", (a, b) -> a > b ? a : b);
    check("not less", (a, b) -> !(a < b) ? a : b);
    check("at most", (a, b) -> a <= b ? a : b);
    check("at least", (a, b) -> a >= b ? a : b);
    check("not at least", (a, b) -> !(a >= b) ? b : a);
    check("floats", (a, b) -> {
      float x = (float) a, y = (float) b;
      return x > y ? y : x;
    });
    check("float root", (a, b) -> (float) Math.sqrt((float) (a - b / 8)));
    check("constants", (a, b) -> (a < 0.9 ? HALF : TWICE).applyAsDouble(b));
    check("arrays", (a, b) -> {
      double[] pair = ordered(a, b);
      if (a == Double.POSITIVE_INFINITY) escaped = pair;
      return pair[0] - 2 * pair[1] + pair.length;
    });
    System.out.println("escaped: " + java.util.Arrays.toString(escaped));
    check("lengths", (a, b) -> {
      double[] values = a < b ? new double[] {a} : new double[] {b, a};
      return values[0] + values.length;
    });
  }
}
