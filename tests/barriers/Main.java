import java.lang.invoke.VarHandle;

/** One small method for each rule of the memory model. Only their own accesses are to shorts. */
public class Main {
  static final class Frozen {
    final short value;

    Frozen(short value) { this.value = value; }
  }

  short plain;
  volatile short shared;
  Object reference;

  int plainAccess() { return plain++; }
  int volatileLoad() { return shared + plain; }
  int volatileStore() { plain = 1; shared = 2; return plain; }
  void finalField(short value) { reference = new Frozen(value); }
  void newArray(int length) { reference = new int[length]; }
  void monitor() { synchronized (this) { plain = 1; } }
  void release() { plain = 1; VarHandle.releaseFence(); }

  public static void main(String[] args) {
    Main main = new Main();
    for (int i = 0; i < 8000; i++) {
      main.plainAccess();
      main.volatileLoad();
      main.volatileStore();
      main.finalField((short) i);
      main.newArray(3);
      main.monitor();
      main.release();
    }
  }
}
