import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.IntSupplier;

/** Overflows the stack at every step of taking and releasing a lock. */
public class Overflow {
  static void recurse(Lock lock) {
    lock.lock();
    try {
      recurse(lock);
    } finally {
      lock.unlock();
    }
  }

  /** Each frame of this shifts the place at which the recursion overflows. */
  static void pad(int frames, Lock lock) {
    if (frames == 0) {
      recurse(lock);
    } else {
      pad(frames - 1, lock);
    }
  }

  static void check(String label, Lock lock, IntSupplier holds) {
    for (int frames = 0; frames < 40; frames++) {
      try {
        pad(frames, lock);
      } catch (StackOverflowError expected) {
        // The holds are counted below.
      }
    }
    System.out.println(label + ": " + holds.getAsInt() + " held");
  }

  public static void main(String[] args) {
    ReentrantLock lock = new ReentrantLock();
    check("reentrant", lock, lock::getHoldCount);
    ReentrantReadWriteLock both = new ReentrantReadWriteLock();
    check("read", both.readLock(), both::getReadLockCount);
    check("write", both.writeLock(), both::getWriteHoldCount);
  }
}
