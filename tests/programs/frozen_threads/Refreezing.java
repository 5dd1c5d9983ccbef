import static support.Checks.*;

import java.lang.ref.WeakReference;

/** Threads that park at one place again and again, with a new object each time, while their frozen frames are old. */
public final class Refreezing {
  private static final int ROUNDS = 3;

  static volatile Object garbage;

  static Object gather(int id) {
    long sum = 0;
    for (int round = 0; round < ROUNDS; round++) {
      long[] fresh = {id * 1000L + round};
      Crowd.pause();
      sum = sum * 31 + fresh[0];
    }
    return sum;
  }

  static void collectYoung() {
    WeakReference<Object> witness = new WeakReference<>(new Object());
    while (!witness.refersTo(null)) garbage = new byte[4096];
  }

  static String run() throws InterruptedException {
    Crowd crowd = new Crowd(Crowd.SIZE, Refreezing::gather);
    crowd.freeze();
    crowd.wake();
    for (int round = 1; round < ROUNDS; round++) {
      crowd.awaitPause();
      collectYoung();
      crowd.wake();
    }
    return crowd.join();
  }

  static void check() throws InterruptedException {
    say("frozen again, cold", run());
    Crowd.warmUp(Crowd.HOT, Refreezing::gather);
    say("frozen again, hot", run());
  }
}
