import static support.Checks.*;

import java.lang.runtime.ObjectMethods;
import java.util.function.IntSupplier;

/** Parking above frames of the VM itself, which cannot be frozen, while the frames below them have been. */
final class VmFrames {
  static final class Initialized {
    static final int VALUE = Crowd.pauseFor(5);
  }

  static final class Failing {
    static final int VALUE = 1 / Crowd.pauseFor(0);
  }

  public static final class Needed {
    public static int value() {
      return 6;
    }
  }

  /** Has the VM ask its loader for a class, to resolve a call. */
  public static final class Resolving implements IntSupplier {
    @Override
    public int getAsInt() {
      return Needed.value();
    }
  }

  /** Defines one class, and pauses when it is asked for another. */
  static final class PausingLoader extends ClassLoader {
    final String slowName;
    boolean hasPaused;

    PausingLoader(Class<?> slow) {
      slowName = slow.getName();
    }

    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
      if (name.equals(slowName)) {
        Crowd.pause();
        hasPaused = true;
      }
      return super.loadClass(name, resolve);
    }

    String run(Class<?> original) throws ReflectiveOperationException {
      byte[] bytes = bytesOf(original.getName());
      Class<?> copy = defineClass(original.getName(), bytes, 0, bytes.length);
      return ((IntSupplier) copy.getConstructor().newInstance()).getAsInt() + " after a pause: " + hasPaused;
    }
  }

  static Object below(int depth, Action action) throws Throwable {
    long[] kept = {depth};
    if (depth == 0) Crowd.pause();
    Object result = depth == 0 ? action.run() : below(depth - 1, action);
    if (depth == 20) Crowd.pause();
    return kept[0] == depth ? result : "a local has changed";
  }

  /** One thread at a time, since it may keep its carrier. */
  static void check(String label, Action action) throws InterruptedException {
    say(label, new Crowd(1, id -> below(100, action)).finish());
  }

  static void check() throws InterruptedException {
    check("in an initializer", () -> Initialized.VALUE);
    check("in an initializer that fails", () -> {
      try {
        return Failing.VALUE;
      } catch (ExceptionInInitializerError e) {
        return e.getCause().getClass();
      }
    });
    check("in a class loader", () -> new PausingLoader(Needed.class).run(Resolving.class));
    check("in the loader of a bootstrap method", () -> new PausingLoader(ObjectMethods.class).run(Linking.class));
  }
}
