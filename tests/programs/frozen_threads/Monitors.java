import static support.Checks.*;

import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;

/** Threads that are frozen while they enter, hold or wait on monitors. */
final class Monitors {
  static final int NESTING = 12;
  static final Monitors SHARED = new Monitors();

  static int entries;

  /** The values are live across the entry, and more than fit in registers. */
  static double block(Object lock, int id) {
    long a = id * 0x100000001L, b = a * 3, c = b ^ 5, d = c * 7, e = d - 11, f = e * 13, g = f ^ 17, h = g * 19;
    double p = id / 3.0, q = p * p, r = q + 1, s = r / 7, t = s - p, u = t * q, v = u + r, w = v / 9;
    int[] kept = {id};
    synchronized (lock) {
      entries++;
    }
    return (a ^ b + c ^ d + e ^ f + g ^ h) % 1_000_003
        + p + 2 * q + 3 * r + 4 * s + 5 * t + 6 * u + 7 * v + w + kept[0];
  }

  synchronized double method(long a, double b, int[] c, long d, double e, long f, float g, long h, long i, int[] j) {
    entries++;
    return Thread.holdsLock(this) ? a + 2 * b + c[0] + 3 * d + 4 * e + 5 * f + 6 * g + 7 * h + 8 * i + j[0] : -1;
  }

  static synchronized double staticMethod(long a, double b, int[] c) {
    entries++;
    return Thread.holdsLock(Monitors.class) ? a + b + c[0] : -1;
  }

  static void enter(String label, Object lock, Crowd.Task task) throws InterruptedException {
    for (int warmUps : new int[] {0, Crowd.HOT}) {
      Crowd.warmUp(warmUps, task);
      entries = 0;
      Crowd crowd;
      synchronized (lock) {
        crowd = new Crowd(Crowd.SIZE, task);
        crowd.freezeIn(Thread.State.BLOCKED);
      }
      say("entering " + label + " after " + warmUps + " calls", crowd.join() + ", " + entries + " entries");
    }
  }

  static Object[] newLocks() {
    return Stream.generate(Object::new).limit(NESTING).toArray();
  }

  static int countHeld(Object[] locks) {
    int held = 0;
    for (Object lock : locks) held += Thread.holdsLock(lock) ? 1 : 0;
    return held;
  }

  /** Takes each lock twice, and runs the action with all of them. */
  static Object holding(Object[] locks, int index, Action action) throws Throwable {
    if (index == locks.length) return action.run();
    synchronized (locks[index]) {
      synchronized (locks[index]) {
        return holding(locks, index + 1, action);
      }
    }
  }

  static String pauseHolding(Object[] locks, boolean fails) throws Throwable {
    int[] held = {0};
    try {
      holding(locks, 0, () -> {
        Crowd.pause();
        held[0] = countHeld(locks);
        if (fails) throw new IllegalStateException();
        return null;
      });
    } catch (IllegalStateException expected) {
      held[0] = -held[0];
    }
    return held[0] + " held and then " + countHeld(locks);
  }

  static void holdMany() throws InterruptedException {
    Crowd.coldAndHot("nested locks", Crowd.HOT / 8, id -> pauseHolding(newLocks(), id % 10 == 0));

    Object[][] locks = Stream.generate(Monitors::newLocks).limit(Crowd.SIZE).toArray(Object[][]::new);
    Crowd owners = new Crowd(Crowd.SIZE, id -> pauseHolding(locks[id], false));
    owners.freeze();
    int[] hashes = Stream.of(locks).mapToInt(own -> own[5].hashCode()).toArray();
    AtomicInteger heldByRivals = new AtomicInteger();
    Crowd rivals = new Crowd(Crowd.SIZE, id -> {
      heldByRivals.addAndGet(countHeld(locks[id]));
      synchronized (locks[id][id % NESTING]) {
        return locks[id][5].hashCode() == hashes[id];
      }
    });
    rivals.freezeIn(Thread.State.BLOCKED);
    say("locks of frozen owners that rivals hold", heldByRivals);
    say("owners whose locks were contended", owners.finish());
    say("their rivals", rivals.join());
  }

  /** Waits with the shared monitor entered twice, inside other locks. */
  static Object await(long millis) throws Throwable {
    Object[] locks = newLocks();
    locks[NESTING - 1] = SHARED;
    return holding(locks, 0, () -> {
      try {
        SHARED.wait(millis);
        return "woken with " + countHeld(locks);
      } catch (InterruptedException e) {
        return "interrupted with " + countHeld(locks) + ", status " + Thread.interrupted();
      }
    });
  }

  static void waitInTurn() throws InterruptedException {
    Crowd crowd = new Crowd(Crowd.SIZE, id -> await(0));
    crowd.freezeIn(Thread.State.WAITING);
    synchronized (SHARED) {
      for (int i = 0; i < Crowd.SIZE / 2; i++) SHARED.notify();
      System.gc();
      SHARED.notifyAll();
    }
    say("notified", crowd.join());

    crowd = new Crowd(Crowd.SIZE, id -> await(600_000));
    crowd.freezeIn(Thread.State.TIMED_WAITING);
    synchronized (SHARED) {
      crowd.threads.forEach(Thread::interrupt);
      crowd.freezeIn(Thread.State.BLOCKED);
    }
    say("interrupted", crowd.join());

    crowd = new Crowd(Crowd.SIZE, id -> await(50 + id % 50));
    Thread.sleep(25);
    System.gc();
    say("timed out", crowd.join());
  }

  static void abandon() throws InterruptedException {
    Object outliving = new Object();
    new Crowd(Crowd.SIZE, id -> {
      Object[] locks = newLocks();
      Reachability.watch(locks[1]);
      // Waiting inflates the lock.
      synchronized (locks[1]) {
        if (id % 2 == 0) locks[1].wait(1);
      }
      if (id == 0) locks[0] = outliving;
      return pauseHolding(locks, false);
    }).freeze();
    say("the locks of abandoned threads are collected", Reachability.areAllCollected());

    say("new threads hold an abandoned lock", new Crowd(Crowd.SIZE, id -> Thread.holdsLock(outliving)).join());
    Crowd late = new Crowd(1, id -> block(outliving, id));
    late.freezeIn(Thread.State.BLOCKED);
    say("a thread that wants it", late.threads.getFirst().getState());
  }

  static void check() throws InterruptedException {
    enter("a block", SHARED, id -> block(SHARED, id));
    enter("a method", SHARED, id -> {
      long x = (long) id << 33;
      return SHARED.method(x, id / 3.0, new int[] {id}, x + 1, id / 7.0, x + 2, id / 9f, x + 3, x + 4, new int[] {-id});
    });
    enter("a static method", Monitors.class, id -> staticMethod((long) id << 33, id / 3.0, new int[] {id}));
    holdMany();
    waitInTurn();
    abandon();
  }
}
