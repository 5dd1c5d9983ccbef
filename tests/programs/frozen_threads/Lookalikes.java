import static support.Checks.*;

/** Threads whose newest frames are alike, while an older frame holds an object in some and a number in others. */
public final class Lookalikes {
  static int descend(int depth) {
    if (depth > 0) return descend(depth - 1) + 1;
    Crowd.pause();
    return 0;
  }

  static long holdObject(int id) {
    long[] held = {id};
    Refreezing.garbage = held;
    return descend(6) + held[0];
  }

  static long holdNumber(int id) {
    long held = id * 0x1_0000_0008L;
    return descend(6) + held;
  }

  static Object hold(int id) {
    return id / 3 % 2 == 0 ? holdObject(id) : holdNumber(id);
  }

  static void check() throws InterruptedException {
    Crowd.warmUp(Crowd.HOT, Lookalikes::hold);
    Crowd crowd = new Crowd(Crowd.SIZE, Lookalikes::hold);
    crowd.awaitPause();
    Refreezing.collectYoung();
    crowd.wake();
    say("lookalikes", crowd.join());
  }
}
