import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;

/** Has C code keep one JNIEnv for each OS thread, and use it for whichever virtual thread runs there. */
public class Carriers {
  /** Whether the JNIEnv is the first that this OS thread was given, and the one that GetEnv gives. */
  static native boolean isEnvOfOsThread();

  static native Thread currentThreadByKeptEnv();

  static native void throwByKeptEnv();

  @SuppressWarnings("restricted")
  public static void main(String[] args) {
    System.loadLibrary("carriers");
    AtomicInteger sameEnv = new AtomicInteger(), sameThread = new AtomicInteger(), thrown = new AtomicInteger();
    try (var executor = Executors.newVirtualThreadPerTaskExecutor()) {
      for (int i = 0; i < 200; i++) {
        executor.submit(() -> {
          for (int turn = 0; turn < 5; turn++) {
            Thread.sleep(1);
            if (!isEnvOfOsThread()) continue;
            sameEnv.incrementAndGet();
            if (currentThreadByKeptEnv() == Thread.currentThread()) sameThread.incrementAndGet();
            try {
              throwByKeptEnv();
            } catch (IllegalStateException expected) {
              thrown.incrementAndGet();
            }
          }
          return null;
        });
      }
    }
    System.out.println("same JNIEnv: " + sameEnv + ", same thread: " + sameThread + ", thrown: " + thrown);
  }
}
