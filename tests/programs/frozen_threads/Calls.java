import static java.lang.invoke.MethodType.methodType;
import static support.Checks.*;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

/** Parking in a loop that was entered by on-stack replacement, and below calls that are not plain. */
final class Calls {
  static final MethodHandle ADAPTED;
  static final Method REFLECTED;

  static {
    try {
      MethodHandle target =
          MethodHandles.lookup().findStatic(Calls.class, "target", methodType(double.class, long.class, String.class));
      MethodHandle recovery =
          MethodHandles.dropArguments(MethodHandles.constant(double.class, -1.0), 0, Throwable.class);
      MethodHandle guarded = MethodHandles.catchException(target, Throwable.class, recovery);
      ADAPTED = MethodHandles.insertArguments(guarded, 1, "bound").asType(methodType(Object.class, int.class));
      REFLECTED = Calls.class.getDeclaredMethod("target", long.class, String.class);
    } catch (ReflectiveOperationException e) {
      throw new AssertionError(e);
    }
  }

  static double target(long number, String text) {
    Crowd.pause();
    if (number % 50 == 7) throw new IllegalArgumentException();
    return number * 0.5 + text.length();
  }

  static Object reflect(int id) throws IllegalAccessException {
    try {
      return REFLECTED.invoke(null, id, "reflected");
    } catch (InvocationTargetException e) {
      return e.getCause().getClass();
    }
  }

  static String loop(int id, int turns) {
    long sum = id;
    double scale = 0;
    int[] counts = new int[4];
    for (int turn = 1; turn <= turns; turn++) {
      sum = sum * 31 + turn;
      scale += turn * 0.5;
      counts[turn & 3]++;
      if (turn % (turns / 4) == 0) Crowd.pause();
    }
    return sum + " " + scale + " " + counts[1];
  }

  static void check() throws InterruptedException {
    say("a long loop", new Crowd(3, id -> loop(id, 400_000)).finish());
    say("many shorter loops", new Crowd(Crowd.SIZE, id -> loop(id, 2000)).finish());
    Crowd.coldAndHot("a method handle", Crowd.HOT, id -> (Object) ADAPTED.invokeExact(id));
    Crowd.coldAndHot("reflection", Crowd.HOT, Calls::reflect);
    Crowd.coldAndHot("lambdas", Crowd.HOT / 4, id -> IntStream.range(0, 2).map(i -> Crowd.pauseFor(id + i)).sum());
    IntUnaryOperator proxy = (IntUnaryOperator) Proxy.newProxyInstance(Calls.class.getClassLoader(),
        new Class<?>[] {IntUnaryOperator.class}, (self, method, arguments) -> Crowd.pauseFor(-(int) arguments[0]));
    say("a proxy", new Crowd(Crowd.SIZE, proxy::applyAsInt).finish());
  }
}
