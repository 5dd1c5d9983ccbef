import java.lang.management.ManagementFactory;
import java.lang.management.MonitorInfo;
import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.Set;
import java.util.concurrent.Callable;

/** Calls natives often enough for compiled code to reach them through stubs, while another thread collects. */
public class Hot {
  static void repeat(String label, Callable<Object> call) throws Exception {
    Set<String> outcomes = new LinkedHashSet<>();
    for (int i = 0; i < 12_000; i++) {
      try {
        outcomes.add(String.valueOf(call.call()));
      } catch (RuntimeException | LinkageError thrown) {
        outcomes.add(thrown.getClass().getName() + " in " + thrown.getStackTrace()[0].getMethodName());
      }
    }
    System.out.println(label + ": " + outcomes);
  }

  static int lockedInNativeFrames() {
    long[] own = {Thread.currentThread().getId()};
    MonitorInfo[] monitors = ManagementFactory.getThreadMXBean().getThreadInfo(own, true, false)[0].getLockedMonitors();
    return (int) Arrays.stream(monitors).filter(monitor -> monitor.getLockedStackFrame().isNativeMethod()).count();
  }

  /** Calls a synchronized native with its lock held this often already. */
  static int nested(Main own, int holds) {
    return holds == 0 ? own.underOwnLock(null) : own.underOwnLock(() -> nested(own, holds - 1));
  }

  public static void main(String[] args) throws Exception {
    System.loadLibrary("exercise");
    Thread collector = new Thread(() -> {
      while (true) {
        System.gc();
        java.util.concurrent.locks.LockSupport.parkNanos(30_000_000);
      }
    });
    collector.setDaemon(true);
    collector.start();
    repeat("stack arguments", () -> Main.spill(true, (byte) -1, '\uffff', (short) -3, -4, -5L << 33, "x", 1, 2, 3, 4, 5, 6, 7, 8, 9, (byte) -9));
    repeat("mixed registers", () -> Main.mix(1.5f, 2, 3.25, 4));
    repeat("narrow results", () -> Main.narrowByte(0x1ff) + " " + (int) Main.narrowChar(-1) + " " + Main.narrowBoolean(2) + Main.narrowBoolean(256));
    repeat("references", () -> Main.over(new String[3]) + Main.reverse("abc") + Main.deleteTwice() + Main.popWithoutPush());
    repeat("a null reference", () -> {
      Main.keep(null, null);
      return Main.kept(true);
    });
    repeat("throwing", () -> {
      Main.provoke(0);
      return "returned";
    });
    Main shared = new Main();
    Thread rival = new Thread(() -> {
      for (int i = 0; i < 50_000; i++) shared.holdsOwnLock();
    });
    rival.start();
    repeat("synchronized", () -> shared.holdsOwnLock() + " " + Thread.holdsLock(shared));
    rival.join();
    Main own = new Main();
    repeat("biased", () -> own.underOwnLock(null) + " " + Main.underClassLock(null) + " " + Thread.holdsLock(own) + Thread.holdsLock(Main.class));
    repeat("nested", () -> nested(own, 10) + " " + Thread.holdsLock(own));
    int[] calls = {0};
    repeat("shown", () -> own.underOwnLock(() -> Main.underClassLock(() -> calls[0]++ % 1000 == 0 ? lockedInNativeFrames() : 2)));
    Main.register(true);
    repeat("registered", () -> Main.registered(20));
    Main.unregister();
    repeat("unregistered", () -> Main.registered(20));
  }
}
