import java.lang.ref.ReferenceQueue;
import java.lang.ref.WeakReference;

/**
 * Keeps a given number of megabytes alive in small objects, each with a weak reference, and replaces them at random. As
 * in a {@code WeakHashMap}, a reference is dropped only once it has been enqueued.
 */
public class WeakReferences {
  /** An entry and its watcher, and room for a second watcher whose entry is gone. */
  static final int BYTES_PER_ENTRY = 196;
  static final int TURNS = 4;

  static final class Watcher extends WeakReference<long[]> {
    Watcher previous = this, next = this;

    Watcher(long[] entry, ReferenceQueue<long[]> queue) {
      super(entry, queue);
    }
  }

  static volatile Object response;

  public static void main(String[] args) {
    long[][] entries = new long[(int) ((Long.parseLong(args[0]) << 20) / BYTES_PER_ENTRY)][];
    ReferenceQueue<long[]> queue = new ReferenceQueue<>();
    Watcher all = new Watcher(null, null);
    long random = 1, checksum = 0;
    for (long request = 0; request < (long) entries.length * (1 + TURNS); request++) {
      random = random * 6364136223846793005L + 1442695040888963407L;
      int index = (int) (request < entries.length ? request : (random >>> 33) % entries.length);
      if (entries[index] != null) checksum = checksum * 31 + entries[index][0];
      entries[index] = new long[12];
      entries[index][0] = request;
      Watcher watcher = new Watcher(entries[index], queue);
      watcher.next = all.next;
      watcher.previous = all;
      all.next.previous = watcher;
      all.next = watcher;
      for (Watcher stale; (stale = (Watcher) queue.poll()) != null; ) {
        stale.previous.next = stale.next;
        stale.next.previous = stale.previous;
      }
      for (int part = 0; part < 4; part++) response = new long[30];
    }
    System.out.println(checksum);
  }
}
