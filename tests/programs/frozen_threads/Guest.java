import java.util.function.IntSupplier;

/** Is defined by loaders that are meant to die. Once it has paused, it needs its class for a static field. */
public class Guest implements IntSupplier {
  static int[] data = {42};

  static int visit() {
    Crowd.pause();
    return data[0];
  }

  @Override
  public int getAsInt() {
    return visit();
  }
}
