import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/**
 * The program that {@link Debugger} stops and changes. Each part first runs hot, so that its code has been optimized by
 * the time of its call of {@link #ready}. A comment at the end of a line names that line for the debugger.
 */
public class Debuggee {
  private static final int WARM_UP = 30_000;

  static volatile boolean isSpinning;
  static int total;
  static String label = "none";

  int balance;

  public static void main(String[] arguments) throws Exception {
    Class.forName("Swapped");
    for (String part : arguments) {
      Debuggee.class.getDeclaredMethod(part).invoke(null);
    }
  }

  /** The debugger always stops here. */
  static void ready() {}

  static int square(int side) {
    int area = side * side;
    return area; // square
  }

  static long sumOfSquares(int count, String unused) {
    long sum = 0;
    double half = count / 2.0;
    int[] neverRead = {count, 7};
    for (int index = 0; index < count; index++) {
      sum += square(index);
    }
    return sum + (long) half;
  }

  private static void warmUp() {
    for (int round = 0; round < WARM_UP; round++) {
      sumOfSquares(3, "warm");
    }
  }

  /** The loop is compiled, and has inlined the method, before that gets its breakpoint. */
  static void breakpoint() {
    long sum = 0;
    for (int round = 0; round <= 4 * WARM_UP; round++) {
      if (round % (4 * WARM_UP) == 4 * WARM_UP - 1) {
        ready();
      }
      sum += sumOfSquares(2, "hot");
    }
    System.out.println(sum);
  }

  static void stepping() {
    warmUp();
    ready();
    long first = sumOfSquares(1, "into");
    long second = sumOfSquares(WARM_UP, "over");
    System.out.println(first + second);
  }

  static String spin(int seed, long wide, String text) {
    float fraction = seed / 4f;
    StringBuilder neverEscapes = new StringBuilder(text);
    int turns = 0;
    while (isSpinning && seed != 0) {
      if (++turns == 20 * WARM_UP) {
        total = -1;
      }
    }
    return seed + " " + wide + " " + text + " " + fraction;
  }

  /** The debugger suspends the thread in a compiled loop, which only a change of a local can end. */
  static void locals() {
    for (int round = 0; round < WARM_UP; round++) {
      spin(round, round, "warm");
    }
    ready();
    int outer = 5;
    isSpinning = true;
    String result = spin(6, 1L << 40, "given");
    System.out.println(result + " " + outer);
  }

  static int parse(String digits, int[] table) {
    if (digits.isEmpty()) {
      throw new IllegalArgumentException("empty");
    }
    return table[digits.length()];
  }

  static int guarded(String digits) {
    try {
      return parse(digits, new int[2]);
    } catch (RuntimeException caught) {
      return -1;
    }
  }

  static void exceptions() throws InterruptedException {
    String[] inputs = {"", "1", "123", null};
    for (int round = 0; round < WARM_UP; round++) {
      guarded(inputs[round % inputs.length]);
    }
    ready();
    for (String input : inputs) {
      System.out.println(guarded(input));
    }
    Thread failing = new Thread(() -> parse("", null));
    failing.setUncaughtExceptionHandler((thread, thrown) -> System.out.println(thrown));
    failing.start();
    failing.join();
  }

  void deposit(int amount) {
    balance += amount;
    label = amount > 1 ? "large" : "small";
  }

  static void watches() {
    Debuggee account = new Debuggee();
    for (int round = 0; round < WARM_UP; round++) {
      account.deposit(1);
    }
    ready();
    account.deposit(2);
    System.out.println(account.balance);
  }

  static void methods() {
    warmUp();
    ready();
    System.out.println(sumOfSquares(2, "traced") + guarded(""));
  }

  static void hotSwap() {
    int sum = 0;
    for (int round = 0; round < 4 * WARM_UP; round++) {
      if (round % (4 * WARM_UP) == 4 * WARM_UP - 2) {
        ready();
      }
      sum += Swapped.answer();
    }
    System.out.println(sum); // swapped
  }

  static synchronized long count(long step, String note) {
    total += note.length();
    if (isSpinning) {
      ready();
    }
    return total + step;
  }

  static long counting(boolean stops) {
    isSpinning = stops;
    return 1000 + count(3, "note");
  }

  static void dropping() {
    for (int round = 0; round < WARM_UP; round++) {
      counting(false);
    }
    total = 0;
    System.out.println(counting(true) + " " + Thread.holdsLock(Debuggee.class));
  }

  static int parked(int number, CountDownLatch arrived) {
    String name = "number " + number;
    arrived.countDown();
    while (isSpinning) {
      LockSupport.park();
    }
    return square(number);
  }

  /** So many that the last ones are frozen. */
  static void virtualThreads() throws Exception {
    for (int round = 0; round < WARM_UP; round++) {
      parked(round, new CountDownLatch(1));
    }
    isSpinning = true;
    Thread[] threads = new Thread[200];
    int[] results = new int[threads.length];
    CountDownLatch arrived = new CountDownLatch(threads.length);
    for (int index = 0; index < threads.length; index++) {
      int number = index;
      Runnable task = () -> results[number] = parked(number, arrived);
      threads[index] = (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task);
    }
    arrived.await();
    Thread last = threads[threads.length - 1];
    while (last.getState() != Thread.State.WAITING) {
      Thread.sleep(1);
    }
    System.gc();
    ready();
    isSpinning = false;
    for (Thread thread : threads) {
      LockSupport.unpark(thread);
      thread.join();
    }
    System.out.println(results[1] + " " + results[results.length - 1]);
  }
}

class Swapped {
  private Swapped() {}

  static int answer() {
    return 17;
  }
}
