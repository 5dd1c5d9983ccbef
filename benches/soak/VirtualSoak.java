import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.concurrent.Exchanger;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import java.util.zip.DataFormatException;
import java.util.zip.Deflater;
import java.util.zip.Inflater;

/**
 * Has short-lived virtual threads park, time out, be interrupted, lock, call native code and throw, at random depths.
 * They check their frames and results, and the resident memory is reported every 30 seconds.
 *
 * <p>{@code davit --verify-heap -Xms256m -Xmx256m benches/soak/VirtualSoak.java THREADS SECONDS}, on Linux with JDK 21
 * or later.
 */
public class VirtualSoak {
  static final int REPORT_SECONDS = 30;
  /** A thread that takes longer for one step has missed a wake-up. */
  static final int HANG_SECONDS = 120;
  /** Before JDK 24, a thread that blocks with a monitor keeps its carrier. */
  static final boolean BLOCKS_WITH_MONITORS = Runtime.version().feature() >= 24;

  static final class Worker {
    volatile long lastStepNanos = System.nanoTime();
    final Thread thread = Thread.ofVirtual().unstarted(() -> live(this));

    void checkProgress() {
      if (System.nanoTime() - lastStepNanos < TimeUnit.SECONDS.toNanos(HANG_SECONDS)) return;
      AssertionError hang = new AssertionError("a thread hangs: " + thread.getState());
      hang.setStackTrace(thread.getStackTrace());
      throw hang;
    }
  }

  static final class Account {
    long balance;
  }

  static final class Planned extends Exception {
    private static final long serialVersionUID = 1;
  }

  static final Account[] ACCOUNTS = Stream.generate(Account::new).limit(64).toArray(Account[]::new);
  static final AtomicLong DEPOSITS = new AtomicLong();
  static final int PERMITS = 50;
  static final Semaphore SEMAPHORE = new Semaphore(PERMITS);
  static final Exchanger<long[]> EXCHANGER = new Exchanger<>();
  static final ThreadLocal<Thread> OWNER = new ThreadLocal<>();
  static final LongAdder STEPS = new LongAdder(), INTERRUPTS = new LongAdder();
  static final byte[] CONTENT = "what the file holds, ".repeat(20).getBytes();
  static Path file;

  static int random(int bound) {
    return ThreadLocalRandom.current().nextInt(bound);
  }

  static void check(boolean condition, String fault) {
    if (!condition) throw new AssertionError(fault);
  }

  static void deposit() throws InterruptedException {
    Account account = ACCOUNTS[random(ACCOUNTS.length)];
    synchronized (account) {
      long seen = account.balance;
      if (BLOCKS_WITH_MONITORS) Thread.yield();
      account.balance = seen + 1;
      DEPOSITS.incrementAndGet();
      account.notify();
      if (BLOCKS_WITH_MONITORS) account.wait(1 + random(200));
      check(Thread.holdsLock(account), "a monitor was lost");
    }
  }

  static void exchange() throws InterruptedException {
    long number = random(1 << 30);
    try {
      long[] theirs = EXCHANGER.exchange(new long[] {number, ~number}, random(5), TimeUnit.MILLISECONDS);
      check(theirs[0] == ~theirs[1], "a message has changed");
    } catch (TimeoutException alone) {
      Thread.yield();
    }
  }

  static void holdPermit() throws InterruptedException {
    if (!SEMAPHORE.tryAcquire(random(100), TimeUnit.MILLISECONDS)) return;
    try {
      Thread.sleep(random(20));
    } finally {
      SEMAPHORE.release();
    }
  }

  /** The JDK does all of this through JNI. */
  static void callNatives() throws IOException, DataFormatException {
    byte[] read = new byte[CONTENT.length], packed = new byte[2 * CONTENT.length], unpacked = new byte[CONTENT.length];
    try (RandomAccessFile in = new RandomAccessFile(file.toFile(), "r")) {
      in.readFully(read);
    }
    Deflater deflater = new Deflater();
    deflater.setInput(read);
    deflater.finish();
    int length = deflater.deflate(packed);
    deflater.end();
    LockSupport.parkNanos(1000);
    boolean isDamaged = random(4) == 0;
    if (isDamaged) packed[0] = 0;
    Inflater inflater = new Inflater();
    try {
      inflater.setInput(packed, 0, length);
      inflater.inflate(unpacked);
      check(!isDamaged && Arrays.equals(unpacked, CONTENT), "native code gave a wrong result");
    } catch (DataFormatException e) {
      if (!isDamaged) throw e;
    } finally {
      inflater.end();
    }
  }

  static void step() throws Exception {
    switch (random(8)) {
      case 0 -> LockSupport.parkNanos(random(500_000_000));
      case 1 -> Thread.sleep(random(1000));
      case 2 -> deposit();
      case 3 -> exchange();
      case 4 -> holdPermit();
      case 5 -> callNatives();
      case 6 -> {
        Thread.sleep(random(10));
        throw new Planned();
      }
      default -> Thread.yield();
    }
  }

  /** Takes a step at the bottom and some on the way up, and returns the seed. */
  static long descend(int depth, long seed) throws Exception {
    long[] boxed = {seed};
    double half = seed / 2.0;
    try {
      if (depth > 0 && depth % 16 == 0 && BLOCKS_WITH_MONITORS) {
        synchronized (boxed) {
          check(descend(depth - 1, seed + depth) == seed + depth && Thread.holdsLock(boxed), "a locked call failed");
        }
      } else if (depth > 0) {
        check(descend(depth - 1, seed + depth) == seed + depth, "a call returned a wrong result");
      }
      if (depth == 0 || random(50) == 0) step();
      return boxed[0];
    } finally {
      check(boxed[0] == seed && half == seed / 2.0 && !Thread.holdsLock(boxed), "a frame has changed");
    }
  }

  static void live(Worker worker) {
    OWNER.set(Thread.currentThread());
    for (int steps = 1 + random(20); steps > 0; steps--) {
      try {
        descend(random(random(20) == 0 ? 300 : 30), ThreadLocalRandom.current().nextLong());
      } catch (InterruptedException e) {
        INTERRUPTS.increment();
      } catch (Planned e) {
        check(Stream.of(e.getStackTrace()).anyMatch(frame -> frame.getMethodName().equals("live")),
            "a trace is cut short");
      } catch (Exception e) {
        throw new AssertionError(e);
      }
      check(OWNER.get() == Thread.currentThread(), "a thread is not itself");
      STEPS.increment();
      worker.lastStepNanos = System.nanoTime();
    }
  }

  /** Replaces the workers that have ended and disturbs a few others. Returns how many it has started. */
  static int tend(Worker[] workers) {
    int started = 0;
    for (int i = 0; i < workers.length; i++) {
      if (workers[i] == null || !workers[i].thread.isAlive()) {
        workers[i] = new Worker();
        workers[i].thread.start();
        started++;
      }
      Thread thread = workers[i].thread;
      workers[i].checkProgress();
      switch (random(500)) {
        case 0, 1, 2 -> thread.interrupt();
        case 3, 4, 5 -> LockSupport.unpark(thread);
        case 6 -> thread.getStackTrace();
        default -> {}
      }
    }
    return started;
  }

  public static void main(String[] args) throws Exception {
    Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {
      failure.printStackTrace();
      System.exit(1);
    });
    file = Files.write(Files.createTempFile("soak", null), CONTENT);
    file.toFile().deleteOnExit();
    Worker[] workers = new Worker[Integer.parseInt(args[0])];
    long start = System.nanoTime(), duration = Long.parseLong(args[1]), started = 0;
    for (long second = 1; second <= duration; second++) {
      do {
        started += tend(workers);
        Thread.sleep(20);
      } while (System.nanoTime() - start < TimeUnit.SECONDS.toNanos(second));
      if (second % 7 == 0) System.gc();
      if (second % REPORT_SECONDS == 0 || second == duration) {
        String resident = Files.readString(Path.of("/proc/self/status")).split("VmRSS:")[1].split("\n")[0].strip();
        System.out.printf("%d s: %d threads, %s steps, %s interrupts, resident %s%n",
            second, started, STEPS, INTERRUPTS, resident);
      }
    }
    for (Worker worker : workers) {
      while (!worker.thread.join(Duration.ofSeconds(1))) worker.checkProgress();
    }
    check(Stream.of(ACCOUNTS).mapToLong(account -> account.balance).sum() == DEPOSITS.get(), "a deposit was lost");
    check(SEMAPHORE.availablePermits() == PERMITS, "a permit was lost");
  }
}
