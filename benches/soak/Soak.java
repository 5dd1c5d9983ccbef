import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.concurrent.ThreadLocalRandom;

/**
 * Has many threads allocate, lock and wait, checks what they hand to each other, and reports the resident memory.
 *
 * <p>{@code davit --verify-heap -Xms256m -Xmx256m -Xmn64m benches/soak/Soak.java THREADS SECONDS}, on Linux.
 */
public class Soak {
  static final int THREADS_PER_MAILBOX = 8;
  static final int REPORTS = 10;

  record Letter(int[] numbers, int hash) {}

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
      int[] numbers = new int[ThreadLocalRandom.current().nextInt(1, 2000)];
      numbers[numbers.length - 1] = numbers.length;
      Letter received = mailbox.exchange(new Letter(numbers, System.identityHashCode(numbers)));
      int[] theirs = received.numbers();
      // Waiting inflates the lock of an object that soon dies.
      synchronized (theirs) {
        theirs.wait(250);
      }
      if (theirs[theirs.length - 1] != theirs.length || System.identityHashCode(theirs) != received.hash()) {
        throw new AssertionError("a letter has changed");
      }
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
