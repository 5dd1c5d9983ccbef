import static support.Checks.*;

import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;

/** Frozen frames in thread dumps and heap dumps. */
final class Dumps {
  static final int THREADS = 100;
  static final int DEPTH = 3;
  /** Tells the arrays of the frozen frames from all others. */
  static final int LENGTH = 77;

  static long dumped(int depth) {
    long[] data = new long[LENGTH];
    garbage = data;
    return (depth == 1 ? Crowd.pauseFor(0) : dumped(depth - 1)) + data[depth];
  }

  static void check() throws Exception {
    var diagnostic = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
    Path folder = Files.createTempDirectory(Path.of("").toAbsolutePath(), "dumps");
    Path threads = folder.resolve("threads.txt"), heap = folder.resolve("heap.hprof");
    // A thread dump lists only threads that something tracks, as an executor does.
    try (var executor = Executors.newVirtualThreadPerTaskExecutor()) {
      Crowd crowd = new Crowd(0, id -> null);
      for (int i = 0; i < THREADS; i++) {
        var started = new CompletableFuture<Thread>();
        executor.submit(() -> {
          started.complete(Thread.currentThread());
          return dumped(DEPTH);
        });
        crowd.threads.add(started.get());
      }
      crowd.freeze();
      diagnostic.dumpThreads(threads.toString(), HotSpotDiagnosticMXBean.ThreadDumpFormat.TEXT_PLAIN);
      diagnostic.dumpHeap(heap.toString(), true);
      crowd.wake();
    }
    say("frames in a thread dump",
        Files.readAllLines(threads).stream().filter(line -> line.contains("Dumps.dumped(")).count());
    // HotSpot 21 leaves out the frames of threads that are not mounted.
    if (Runtime.version().feature() != 21) {
      HeapDump dump = new HeapDump(heap);
      say("frames in a heap dump", dump.countFrames("dumped"));
      say("arrays that they are the roots of", dump.countArraysHeldBy("dumped", LENGTH));
    }
    for (Path written : new Path[] {threads, heap, folder}) Files.delete(written);
  }
}
