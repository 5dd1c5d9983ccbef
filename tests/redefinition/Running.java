import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;
import java.util.TreeSet;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.IntSupplier;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** Every new call runs the new code, and every frame that has begun goes on in the old. */
public class Running {
  static final int HOT = 20_000;
  static final MethodHandle HANDLE;

  static {
    try {
      HANDLE = MethodHandles.lookup().findStatic(Hot1.class, "fixed", MethodType.methodType(int.class));
    } catch (ReflectiveOperationException e) {
      throw new AssertionError(e);
    }
  }

  static class Heir extends Hot1 implements Face1 {}

  static class Other extends Heir {}

  static class Third extends Heir {}

  static int calls(Heir object, Method method) throws Throwable {
    IntSupplier supplier = object;
    int direct = Hot1.fixed() * 100_000 + object.virtual() * 10_000 + supplier.getAsInt() * 1000;
    return direct + object.byDefault() * 100 + (int) HANDLE.invokeExact() * 10 + (int) method.invoke(null);
  }

  static void everyKindOfCall() throws Throwable {
    Method method = Hot1.class.getDeclaredMethod("fixed");
    Heir[] objects = {new Heir(), new Other(), new Third()};
    for (char version : "121".toCharArray()) {
      TreeSet<Integer> seen = new TreeSet<>();
      for (int i = 0; i < HOT; i++) seen.add(calls(objects[i % 3], method));
      System.out.println("calls in version " + version + ": " + seen);
      char next = version == '1' ? '2' : '1';
      Agent.redefine(Agent.version(Hot1.class, next), Agent.version(Face1.class, next));
    }
    Agent.redefine(Hot1.class, '1');
  }

  static ExecutorService executor() throws ReflectiveOperationException {
    if (Runtime.version().feature() < 21) return Executors.newCachedThreadPool();
    return (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
  }

  /** The frames wait in a version that only they keep, through collections and further versions. */
  static void waitingFrames(char version, int warmUp) throws Exception {
    Agent.redefine(Hot1.class, version);
    CountDownLatch open = new CountDownLatch(0), entered = new CountDownLatch(8), gate = new CountDownLatch(1);
    for (int i = 0; i < warmUp; i++) Hot1.waiting(open, open, i % 1000 == 0);
    ExecutorService executor = executor();
    List<Future<String>> results = new ArrayList<>();
    Callable<String> task = () -> Hot1.waiting(entered, gate, true);
    for (int i = 0; i < 8; i++) results.add(executor.submit(task));
    entered.await();
    for (int i = 0; i < 3; i++) {
      Agent.redefine(Hot1.class, version == '1' ? '2' : '1');
      System.gc();
    }
    gate.countDown();
    TreeSet<String> seen = new TreeSet<>();
    for (Future<String> result : results) seen.add(result.get());
    System.out.println("frames of version " + version + ": " + seen);
    executor.shutdown();
  }

  static void obsoleteLoop() {
    Agent.redefine(Hot1.class, '1');
    System.out.println("obsolete loop: " + Hot1.loop(() -> Agent.redefine(Hot1.class, '2')) + ", then " + Hot1.loop(() -> {}));
  }

  static void traces() {
    Throwable seen = Hot1.trace(), unseen = Hot1.trace();
    int line = seen.getStackTrace()[0].getLineNumber();
    Agent.redefine(Hot1.class, '1');
    System.gc();
    System.out.println("lines: " + line + ", then " + Hot1.trace().getStackTrace()[0].getLineNumber());
    System.out.println("walked: " + Hot1.walk().getLineNumber());
    System.out.println("an older trace: " + unseen.getStackTrace()[0].getMethodName());
  }

  public static void main(String[] args) throws Throwable {
    everyKindOfCall();
    waitingFrames('1', 0);
    waitingFrames('2', 1000);
    waitingFrames('2', HOT);
    obsoleteLoop();
    traces();
  }
}

interface Face1 {
  default int byDefault() { return 1; }
}

interface Face2 {
  default int byDefault() { return 2; }
}

class Hot1 implements IntSupplier {
  static int fixed() { return 1; }
  int virtual() { return 1; }
  @Override public int getAsInt() { return 1; }
  static Throwable trace() { return new Throwable(); }
  static StackWalker.StackFrame walk() { return StackWalker.getInstance().walk(Stream::findFirst).get(); }

  static String waiting(CountDownLatch entered, CountDownLatch gate, boolean reports) throws InterruptedException {
    entered.countDown();
    gate.await();
    if (!reports) return null;
    try {
      throw new IllegalStateException("first");
    } catch (IllegalStateException e) {
      Supplier<String> lambda = () -> "lambda 1";
      return e.getMessage() + " calls " + fixed() + " and " + lambda.get();
    }
  }

  static int loop(Runnable change) {
    int sum = 0;
    for (int i = 0; i < 400_000; i++) {
      if (i == 200_000) change.run();
      sum += 10 + fixed();
    }
    return sum;
  }
}

class Hot2 implements IntSupplier {
  static StackWalker.StackFrame walk() { return StackWalker.getInstance().walk(Stream::findFirst).get(); }
  static Throwable trace() { return new Throwable("a constant that moves the others"); }
  @Override public int getAsInt() { return 2; }
  int virtual() { return 2; }
  static int fixed() { return 2; }

  static String waiting(CountDownLatch entered, CountDownLatch gate, boolean reports) throws InterruptedException {
    long[] more = {1, 2};
    entered.countDown();
    gate.await();
    if (!reports) return null;
    Supplier<String> lambda = () -> "lambda 2";
    return "second of " + more.length + " has " + lambda.get() + " and calls " + fixed();
  }

  static int loop(Runnable change) { return -1; }
}
