import java.util.function.IntUnaryOperator;

/** The class that is edited: the constant's bytes spell "STEP". */
public final class Step implements IntUnaryOperator {
  static int next(int x) {
    return x ^ 0x53544550;
  }

  @Override
  public int applyAsInt(int x) {
    return next(x);
  }
}
