import static support.Checks.*;

import java.io.FileInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/** Each case is named by the first argument. */
public class Main {
  static native boolean callFromThreadWithSignalsBlocked();

  static native void installHandler();

  /** Writes to a protected page, and says whether the library's handler has let that succeed. */
  static native boolean touch();

  static native void flushTinyNumbers();

  static native int createSecondVm();

  static native long callMissingFunction();

  static native void reportAtExit();

  static native void tick();

  static volatile double tiny = Double.MIN_NORMAL;

  static int length(int[] array) {
    return array.length;
  }

  static void warmUp() {
    for (int i = 0; i < 12_000; i++) {
      length(new int[1]);
    }
  }

  static void meetNullInCompiledCode() {
    warmUp();
    try {
      length(null);
    } catch (NullPointerException expected) {
      System.out.println("NullPointerException");
    }
  }

  static int answer() {
    System.gc();
    return Integer.parseInt(new String("42"));
  }

  static void openFiles() throws IOException {
    List<FileInputStream> files = new ArrayList<>();
    try {
      while (files.size() < 500) {
        files.add(new FileInputStream("/dev/null"));
      }
    } catch (IOException tooMany) {
      files.remove(0).close();
    }
    System.out.println(files.size() == 500 ? "opened 500 files: true" : "opened 500 files: false");
  }

  static void fillHeap() throws Exception {
    Object lock = new Object();
    synchronized (lock) {
      lock.wait(1);
    }
    warmUp();
    List<byte[]> hoard = new ArrayList<>();
    try {
      while (true) {
        hoard.add(new byte[32 << 20]);
      }
    } catch (OutOfMemoryError expected) {
      hoard.clear();
      System.out.println((Runtime.getRuntime().maxMemory() >> 20) + " MB, and then OutOfMemoryError");
    }
  }

  static void countMappings() throws Exception {
    CountDownLatch end = new CountDownLatch(1);
    int before = Files.readAllLines(Path.of("/proc/self/maps")).size();
    for (int i = 0; i < 200; i++) {
      spawn(end::await);
    }
    say("mappings for each thread", Math.round((Files.readAllLines(Path.of("/proc/self/maps")).size() - before) / 200.0));
    end.countDown();
  }

  static void terminate() throws Exception {
    Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("the hook ran")));
    new ProcessBuilder("sh", "-c", "kill -TERM " + ProcessHandle.current().pid()).start();
    Thread.sleep(60_000);
  }

  static void startDaemon() throws Exception {
    CountDownLatch hasTicked = new CountDownLatch(1);
    Thread daemon = new Thread(() -> {
      while (true) {
        tick();
        hasTicked.countDown();
        LockSupport.parkNanos(100_000);
      }
    });
    daemon.setDaemon(true);
    daemon.start();
    hasTicked.await();
    reportAtExit();
  }

  public static void main(String[] args) throws Exception {
    System.loadLibrary("neighbour");
    switch (args[0]) {
      case "files" -> openFiles();
      case "heap" -> fillHeap();
      case "mappings" -> countMappings();
      case "null" -> meetNullInCompiledCode();
      case "terminate" -> terminate();
      case "attach" -> say("blocked again", callFromThreadWithSignalsBlocked());
      case "crash" -> touch();
      case "chain" -> {
        installHandler();
        meetNullInCompiledCode();
        say("the library recovered", touch());
      }
      case "mode" -> {
        System.loadLibrary("fast_math");
        say("after loading", Double.doubleToRawLongBits(tiny / 2) != 0);
        flushTinyNumbers();
        say("after a call", Double.doubleToRawLongBits(tiny / 2) != 0);
      }
      case "link" -> {
        System.loadLibrary("linked");
        say("a second VM", createSecondVm());
        try {
          callMissingFunction();
        } catch (UnsatisfiedLinkError error) {
          System.out.println(error);
        }
      }
      case "return" -> startDaemon();
      case "exit" -> {
        startDaemon();
        System.exit(7);
      }
      default -> throw new IllegalArgumentException(args[0]);
    }
  }
}
