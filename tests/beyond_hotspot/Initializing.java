import static support.Checks.*;

import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;

/** A subclass's code gets hot within its superclass's initializer. Other threads must still wait for that (JVMS 5.5). */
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

  public static void main(String[] args) throws Exception {
    spawn(() -> garbage = Slow.value);
    CHILD_IS_HOT.await();
    FutureTask<Integer> made = new FutureTask<>(() -> Child.make());
    new Thread(made).start();
    say("a subclass's method", Child.read());
    say("the superclass's constructor", made.get());
  }
}
