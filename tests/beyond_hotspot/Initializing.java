import static support.Checks.*;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;

/** Code gets hot within an initializer. Other threads must still wait for that, and its failure must show (JVMS 5.5). */
public class Initializing {
  static final CountDownLatch CHILD_IS_HOT = new CountDownLatch(1);

  static class Slow {
    static int value = 1;
    final int seen = value;

    static {
      for (int i = 0; i < 12_000; i++) {
        garbage = Child.read() + Child.make();
      }
      CHILD_IS_HOT.countDown();
      unchecked(() -> Thread.sleep(300)).run();
      value = 2;
    }
  }

  static class Child extends Slow {
    static int read() {
      return Slow.value;
    }

    static int make() {
      return new Child().seen;
    }
  }

  static MethodHandle leaked;

  static class Failing {
    static int value = 1;

    static {
      try {
        leaked = MethodHandles.lookup().findStatic(Failing.class, "read", MethodType.methodType(int.class));
        garbage = (int) leaked.invokeExact();
      } catch (Throwable unexpected) {
        throw new AssertionError(unexpected);
      }
      for (int i = 0; i < 12_000; i++) {
        garbage = read();
      }
      if (value == 1) {
        throw new IllegalStateException();
      }
    }

    static int read() {
      return value;
    }
  }

  static void failure() throws Throwable {
    attempt("an initializer", () -> garbage = Failing.value);
    int errors = 0;
    for (int i = 0; i < 300; i++) {
      try {
        garbage = (int) leaked.invokeExact();
      } catch (NoClassDefFoundError expected) {
        errors++;
      }
    }
    say("errors from its handle", errors);
  }

  public static void main(String[] args) throws Throwable {
    spawn(() -> garbage = Slow.value);
    CHILD_IS_HOT.await();
    FutureTask<Integer> made = new FutureTask<>(() -> Child.make());
    new Thread(made).start();
    say("a subclass's method", Child.read());
    say("the superclass's constructor", made.get());
    failure();
  }
}
