import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.atomic.AtomicReferenceArray;

/** Threads move, replace and weakly refer to long-lived objects, so that cycles run while the heap changes. */
public class Main {
  static final int SLOTS = 4000, THREADS = 3, ROUNDS = 40_000;

  static final class Item {
    final int key;
    final int[] payload;
    Item hidden;

    Item(int key) {
      this.key = key;
      payload = new int[key % 97 == 0 ? 2000 : 1 + key % 150];
      payload[payload.length - 1] = key;
    }

    Item checked() {
      if (payload[payload.length - 1] != key) throw new AssertionError("item " + key + " has changed");
      return this;
    }
  }

  /** Two references to one item, which must be cleared together. */
  record Pair(WeakReference<Item> first, WeakReference<Item> second) {
    void check() {
      Item item = first.get();
      if (item != second.get() && item != null) throw new AssertionError("one reference was cleared alone");
      if (item == null ? !second.refersTo(null) : item.checked() == null) throw new AssertionError("one was not cleared");
    }
  }

  static final AtomicReferenceArray<Item> ITEMS = new AtomicReferenceArray<>(SLOTS);

  static void work(int seed) {
    Random random = new Random(seed);
    Pair[] pairs = new Pair[SLOTS];
    Item carried = new Item(seed);
    for (int round = 0; round < ROUNDS; round++) {
      int slot = random.nextInt(SLOTS);
      Item fresh = new Item(round), old = ITEMS.getAndSet(slot, carried);
      carried = old == null ? fresh : old.checked();
      if (carried.hidden != null && round % 2 == 0) {
        Item hidden = carried.hidden.checked();
        carried.hidden = null;
        carried = hidden;
      } else {
        carried.hidden = fresh == carried ? null : fresh;
      }
      if (pairs[slot] != null) pairs[slot].check();
      if (round % 5 == 0) pairs[slot] = new Pair(new WeakReference<>(carried), new WeakReference<>(carried));
    }
  }

  public static void main(String[] args) throws InterruptedException {
    Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> System.out.println(failure));
    List<Thread> threads = new ArrayList<>();
    for (int seed = 0; seed < THREADS; seed++) {
      int own = seed;
      threads.add(new Thread(() -> work(own)));
    }
    threads.forEach(Thread::start);
    for (Thread thread : threads) thread.join();
    int intact = 0;
    for (int slot = 0; slot < SLOTS; slot++) intact += ITEMS.get(slot).checked() == null ? 0 : 1;
    System.out.println("items intact: " + intact);
  }
}
