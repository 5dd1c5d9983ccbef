import static support.Checks.*;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;

/** Compiled frames whose assumptions fail while they are frozen. */
final class Invalidation {
  static class Shape {
    int sides() {
      return 3;
    }
  }

  static class Square extends Shape {
    @Override
    int sides() {
      return 4;
    }
  }

  record Before(int value, double weight) {}

  static volatile Shape shape = new Shape();
  static final MutableCallSite SITE = new MutableCallSite(MethodHandles.constant(int.class, 1));
  static final MethodHandle INVOKER = SITE.dynamicInvoker();

  static long sides(int depth) {
    Before before = new Before(shape.sides(), depth * 0.5);
    long inner = depth == 0 ? Crowd.pauseFor(0) : sides(depth - 1);
    return inner * 31 + before.value() * 10 + shape.sides() + (long) before.weight();
  }

  static long targets(int depth, int secondPause) throws Throwable {
    int before = (int) INVOKER.invokeExact();
    long inner = depth == 0 ? Crowd.pauseFor(0) : targets(depth - 1, secondPause);
    if (depth == secondPause) Crowd.pause();
    return inner * 31 + before * 10 + (int) INVOKER.invokeExact();
  }

  static void retarget(int value) {
    SITE.setTarget(MethodHandles.constant(int.class, value));
    MutableCallSite.syncAll(new MutableCallSite[] {SITE});
  }

  static void check() throws Exception {
    Crowd.warmUp(Crowd.HOT, id -> sides(id % 4));
    Crowd crowd = new Crowd(Crowd.SIZE, id -> sides(id % 60));
    crowd.freeze();
    shape = (Shape) Class.forName("Invalidation$Square").getDeclaredConstructor().newInstance();
    // The invalid code must outlast collections, and new code must not take its place.
    System.gc();
    Crowd.warmUp(Crowd.HOT, id -> sides(id % 4));
    say("a new subclass", crowd.finish());

    Crowd.warmUp(Crowd.HOT, id -> targets(id % 4, 1));
    crowd = new Crowd(Crowd.SIZE, id -> targets(60, id % 60));
    crowd.freeze();
    retarget(2);
    crowd.wake();
    crowd.freeze();
    retarget(3);
    say("a call site that changes twice", crowd.finish());
  }
}
