import static support.Checks.*;

import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ClassLoadingMXBean;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryMXBean;
import java.lang.management.MemoryUsage;
import java.lang.management.RuntimeMXBean;
import java.lang.management.ThreadInfo;
import java.lang.management.ThreadMXBean;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.Phaser;

/** Basics of java.lang.management: runtime, memory, collectors, class loading, threads and deadlocks. */
public class Main {
  static class Fresh {}

  static long collections() {
    return ManagementFactory.getGarbageCollectorMXBeans()
        .stream()
        .mapToLong(GarbageCollectorMXBean::getCollectionCount)
        .sum();
  }

  static Thread crossing(String name, Object first, Object second, Phaser both) {
    Thread thread = new Thread(() -> {
      synchronized (first) {
        both.arriveAndAwaitAdvance();
        synchronized (second) {
          say(name, "must not get here");
        }
      }
    }, name);
    thread.setDaemon(true);
    thread.start();
    return thread;
  }

  public static void main(String[] args) throws Exception {
    RuntimeMXBean runtime = ManagementFactory.getRuntimeMXBean();
    say("input arguments", runtime.getInputArguments().containsAll(List.of("-Xmx64m", "-Dgiven=yes")));
    say("property", runtime.getSystemProperties().get("given"));
    say("uptime", runtime.getUptime() >= 0);
    say("pid", runtime.getPid() == ProcessHandle.current().pid());
    say("processors",
        ManagementFactory.getOperatingSystemMXBean().getAvailableProcessors()
            == Runtime.getRuntime().availableProcessors());
    HotSpotDiagnosticMXBean diagnostic = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
    for (String flag : List.of("UseCompressedOops", "ObjectAlignmentInBytes")) {
      say(flag, diagnostic.getVMOption(flag).getValue());
    }
    MemoryMXBean memory = ManagementFactory.getMemoryMXBean();
    garbage = new byte[16 << 20];
    MemoryUsage heap = memory.getHeapMemoryUsage();
    say("heap usage ordered",
        16 << 20 <= heap.getUsed() && heap.getUsed() <= heap.getCommitted() && heap.getMax() <= 64 << 20);
    garbage = null;
    memory.gc();
    say("usage falls after collection", memory.getHeapMemoryUsage().getUsed() < heap.getUsed());
    say("non-heap in use", memory.getNonHeapMemoryUsage().getUsed() > 0);
    say("pool types",
        ManagementFactory.getMemoryPoolMXBeans()
            .stream()
            .map(p -> p.getType().name())
            .distinct()
            .sorted()
            .toList());
    long before = collections();
    churn(200);
    say("collections counted", collections() > before);
    ClassLoadingMXBean classes = ManagementFactory.getClassLoadingMXBean();
    long loaded = classes.getTotalLoadedClassCount();
    new Fresh();
    say("class loads counted", classes.getTotalLoadedClassCount() > loaded);
    ThreadMXBean threads = ManagementFactory.getThreadMXBean();
    say("cpu time", threads.getCurrentThreadCpuTime() > 0);
    say("no deadlock yet", threads.findDeadlockedThreads());
    Object a = new Object();
    Object b = new int[0];
    Phaser both = new Phaser(2);
    Thread left = crossing("left", a, b, both);
    Thread right = crossing("right", b, a, both);
    for (int i = 0; i < 2000 && threads.findDeadlockedThreads() == null; i++) {
      Thread.sleep(5);
    }
    say("states", reaches(left, Thread.State.BLOCKED) + " " + reaches(right, Thread.State.BLOCKED));
    ThreadInfo[] infos = threads.getThreadInfo(threads.findDeadlockedThreads(), true, false);
    Arrays.sort(infos, Comparator.comparing(ThreadInfo::getThreadName));
    for (ThreadInfo info : infos) {
      say("deadlocked " + info.getThreadName(),
          "wants " + info.getLockInfo().getClassName() + " from " + info.getLockOwnerName() + ", holds "
              + info.getLockedMonitors()[0].getClassName());
    }
    say("thread counts",
        threads.getThreadCount() >= 3 && threads.getPeakThreadCount() >= 3
            && threads.getDaemonThreadCount() >= 2);
    say("platform server",
        ManagementFactory.getPlatformMBeanServer().getAttribute(
            new javax.management.ObjectName("java.lang:type=Memory"), "Verbose"));
  }

  /** Waits a bounded time for the thread to reach the state; returns the state last seen. */
  static Thread.State reaches(Thread thread, Thread.State wanted) throws InterruptedException {
    Thread.State seen = thread.getState();
    for (int i = 0; i < 10_000 && seen != wanted; i++) {
      Thread.sleep(1);
      seen = thread.getState();
    }
    return seen;
  }
}
