import java.util.Random;

/** Prints a digest of each function's results, to the last bit. */
public final class Digest {
  private Digest() {}

  public static void main(String[] args) {
    for (Function function : Function.values()) {
      Random random = new Random(2);
      long digest = 0;
      for (int i = 0; i < 5000; i++) {
        double x = function.anyX(random);
        digest = digest * 31 + Double.doubleToLongBits(function.apply(x, function.anyY(random, x)));
        // The compiler treats this exponent on its own.
        digest = digest * 31 + Double.doubleToLongBits(Math.pow(x, 2));
      }
      System.out.println(function + ": " + digest);
    }
  }
}
