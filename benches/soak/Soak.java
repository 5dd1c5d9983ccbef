import java.lang.ref.WeakReference;
import java.lang.reflect.Proxy;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicReferenceArray;

/**
 * Has many threads allocate, lock and wait, checks what they hand to each other, and reports the resident memory.
 *
 * <p>Letters stay in an archive long enough to grow old, so that cycles run and compact.
 *
 * <p>{@code davit --verify-heap -Xmx256m benches/soak/Soak.java THREADS SECONDS}, on Linux. The threads mostly wait,
 * so it takes about a thousand to keep the collector busy.
 */
public class Soak {
  static final int THREADS_PER_MAILBOX = 8;
  static final int REPORTS = 10;

  static final AtomicReferenceArray<Filed> ARCHIVE = new AtomicReferenceArray<>(15_000);

  record Letter(int[] numbers, int hash) {
    void check() {
      if (numbers[numbers.length - 1] != numbers.length || System.identityHashCode(numbers) != hash) {
        throw new AssertionError("a letter has changed");
      }
    }
  }

  /** The attachment is now and then a large array, or an object of a class that can be unloaded. */
  record Filed(Letter letter, WeakReference<Letter> predecessor, Object attachment) {}

  static void file(Letter letter) {
    ThreadLocalRandom random = ThreadLocalRandom.current();
    Object attachment = switch (random.nextInt(1000)) {
      case 0 -> new Object[100_000];
      case 1 -> Proxy.newProxyInstance(new ClassLoader() {}, new Class<?>[] {Runnable.class}, (self, method, none) -> null);
      default -> null;
    };
    Filed other = ARCHIVE.get(random.nextInt(ARCHIVE.length()));
    Filed filed = new Filed(letter, new WeakReference<>(other == null ? null : other.letter()), attachment);
    Filed old = ARCHIVE.getAndSet(random.nextInt(ARCHIVE.length()), filed);
    if (old == null) return;
    old.letter().check();
    Letter predecessor = old.predecessor().get();
    if (predecessor != null) predecessor.check();
    if (old.attachment() instanceof Runnable proxy) proxy.run();
  }

  static final class Mailbox {
    final ArrayDeque<Letter> letters = new ArrayDeque<>();
    long exchanges;

    synchronized Letter exchange(Letter letter) throws InterruptedException {
      letters.add(letter);
      notify();
      wait(100);
      exchanges++;
      return letters.remove();
    }
  }

  static volatile boolean isOver;

  static void work(Mailbox mailbox) throws InterruptedException {
    while (!isOver) {
      // Letters grow and shrink over the minutes, so that the holes which old ones leave stop fitting.
      int longest = System.nanoTime() / 30_000_000_000L % 2 == 0 ? 2000 : 200;
      int[] numbers = new int[ThreadLocalRandom.current().nextInt(1, longest)];
      numbers[numbers.length - 1] = numbers.length;
      Letter received = mailbox.exchange(new Letter(numbers, System.identityHashCode(numbers)));
      int[] theirs = received.numbers();
      // Waiting inflates the lock of an object that soon dies.
      synchronized (theirs) {
        theirs.wait(250);
      }
      received.check();
      file(received);
    }
  }

  public static void main(String[] args) throws Exception {
    Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {
      failure.printStackTrace();
      System.exit(1);
    });
    Thread[] threads = new Thread[Integer.parseInt(args[0])];
    Mailbox[] mailboxes = new Mailbox[threads.length / THREADS_PER_MAILBOX + 1];
    java.util.Arrays.setAll(mailboxes, index -> new Mailbox());
    for (int i = 0; i < threads.length; i++) {
      Mailbox mailbox = mailboxes[i / THREADS_PER_MAILBOX];
      threads[i] = new Thread(() -> {
        try {
          work(mailbox);
        } catch (InterruptedException unexpected) {
          throw new AssertionError(unexpected);
        }
      });
      threads[i].start();
    }
    for (int report = 0; report < REPORTS; report++) {
      Thread.sleep(Long.parseLong(args[1]) * 1000 / REPORTS);
      long exchanges = 0;
      for (Mailbox mailbox : mailboxes) {
        synchronized (mailbox) {
          exchanges += mailbox.exchanges;
        }
      }
      String resident = Files.readString(Path.of("/proc/self/status")).split("VmRSS:")[1].split("\n")[0].strip();
      System.out.println(exchanges + " exchanges, resident " + resident);
    }
    isOver = true;
    for (Thread thread : threads) thread.join();
  }
}
