import java.time.Duration;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Predicate;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordedMethod;

/** The VM's events. It is run with -Xbatch. */
public class VmEvents extends Recordings {
  static class Lock {}

  static class Payload {
    long a, b, c, d;
  }

  static volatile Object sink;
  static volatile int number;

  public static void main(String[] args) throws Exception {
    blocking();
    if (Runtime.version().feature() >= 21) pinning();
    collections();
    compilers();
    samples();
    periodic();
  }

  static RecordedEvent first(List<RecordedEvent> events, String name, Predicate<RecordedEvent> test) {
    return named(events, name).stream().filter(test).findFirst().orElseThrow(() -> new AssertionError("no " + name));
  }

  static boolean isOnLock(RecordedEvent event, String field) {
    return event.getClass(field) != null && event.getClass(field).getName().equals("VmEvents$Lock");
  }

  static void await(Thread thread, Thread.State state) throws Exception {
    while (thread.getState() != state) Thread.sleep(1);
    Thread.sleep(30);
  }

  static void contend(Lock lock) {
    synchronized (lock) {
      try {
        lock.wait();
        lock.wait(25);
      } catch (InterruptedException e) {
        throw new AssertionError(e);
      }
    }
  }

  static void blocking() throws Exception {
    Lock lock = new Lock();
    List<RecordedEvent> events =
        record(
            recording -> {
              for (String name : "JavaMonitorEnter JavaMonitorWait ThreadPark ThreadSleep".split(" ")) {
                recording.enable("jdk." + name).withThreshold(Duration.ofMillis(20)).withStackTrace();
              }
              recording.enable("jdk.ThreadStart").withStackTrace();
              recording.enable("jdk.ThreadEnd");
            },
            () -> {
              Thread thread;
              synchronized (lock) {
                // JDK 25's HotSpot misses the event of a virtual thread that leaves its carrier here.
                if (System.getProperty("java.vm.name").startsWith("Davit")) {
                  thread = startLightThread("contender", () -> contend(lock));
                } else {
                  thread = new Thread(() -> contend(lock), "contender");
                  thread.start();
                }
                await(thread, Thread.State.BLOCKED);
              }
              await(thread, Thread.State.WAITING);
              synchronized (lock) {
                lock.notify();
              }
              thread.join();
              thread = new Thread(() -> LockSupport.parkNanos(lock, 31_000_000), "parker");
              thread.start();
              thread.join();
              // It counts as ended before it has quite gone.
              Thread.sleep(77);
            });
    RecordedEvent event = first(events, "jdk.JavaMonitorEnter", it -> isOnLock(it, "monitorClass"));
    System.out.println(
        event.getThread().getJavaName() + " blocked by " + event.getThread("previousOwner").getJavaName()
            + " " + passesThrough(event, "contend"));
    event = first(events, "jdk.JavaMonitorWait", it -> isOnLock(it, "monitorClass") && !it.getBoolean("timedOut"));
    System.out.println("notified by " + event.getThread("notifier").getJavaName() + " " + passesThrough(event, "contend"));
    event = first(events, "jdk.JavaMonitorWait", it -> isOnLock(it, "monitorClass") && it.getBoolean("timedOut"));
    System.out.println("timed out after " + event.getDuration("timeout"));
    event = first(events, "jdk.ThreadPark", it -> isOnLock(it, "parkedClass"));
    System.out.println(event.getThread().getJavaName() + " for " + event.getDuration("timeout") + " " + top(event));
    event = first(events, "jdk.ThreadSleep", it -> it.getDuration("time").toMillis() == 77);
    System.out.println("slept " + (event.getDuration().toMillis() >= 77));
    event = first(events, "jdk.ThreadStart", it -> it.getThread("thread").getJavaName().equals("parker"));
    System.out.println("started by " + event.getThread("parentThread").getJavaName() + " " + passesThrough(event, "blocking"));
    event = first(events, "jdk.ThreadEnd", it -> it.getThread("thread").getJavaName().equals("parker"));
    System.out.println("ended in " + event.getThread().getThreadGroup().getName() + " " + (event.getThread().getOSThreadId() > 0));
  }

  static class Slow {
    static {
      // The first may find a permit that the carrier has left over.
      for (int i = 0; i < 3; i++) LockSupport.parkNanos(30_000_000);
    }
  }

  static void pinning() throws Exception {
    List<RecordedEvent> events =
        record(
            recording -> recording.enable("jdk.VirtualThreadPinned").withThreshold(Duration.ofMillis(20)).withStackTrace(),
            () -> startLightThread("initializer", () -> new Slow()).join());
    RecordedEvent event = first(events, "jdk.VirtualThreadPinned", it -> passesThrough(it, "<clinit>"));
    System.out.println(event.getThread().getJavaName() + " pinned " + event.getThread().getBoolean("virtual"));
  }

  static void allocate() {
    for (int i = 0; i < 4_000_000; i++) sink = new Payload();
  }

  static void collections() throws Exception {
    List<RecordedEvent> events =
        record(
            recording -> {
              for (String name : "GarbageCollection YoungGarbageCollection OldGarbageCollection GCHeapSummary".split(" ")) {
                recording.enable("jdk." + name);
              }
              recording.enable("jdk.ObjectAllocationSample").with("throttle", "1000/s").withStackTrace();
            },
            () -> {
              allocate();
              System.gc();
            });
    RecordedEvent full = first(events, "jdk.GarbageCollection", it -> it.getString("cause").equals("System.gc()"));
    System.out.println(full.getString("name") + " " + !full.getDuration("sumOfPauses").isZero());
    Predicate<RecordedEvent> isFull = it -> it.getInt("gcId") == full.getInt("gcId");
    first(events, "jdk.OldGarbageCollection", isFull);
    for (RecordedEvent summary : named(events, "jdk.GCHeapSummary").stream().filter(isFull).toList()) {
      System.out.println(summary.getString("when") + " " + (summary.getLong("heapUsed") <= summary.getLong("heapSpace.committedSize")));
    }
    int young = first(events, "jdk.YoungGarbageCollection", it -> true).getInt("gcId");
    RecordedEvent event = first(events, "jdk.GarbageCollection", it -> it.getInt("gcId") == young);
    System.out.println(event.getString("name") + " " + event.getString("cause"));

    event = first(events, "jdk.ObjectAllocationSample", it -> it.getClass("objectClass").getName().equals("VmEvents$Payload"));
    System.out.println("allocated at " + top(event) + " " + (event.getLong("weight") > 0));
  }

  static int sign(int value) {
    if (value < 0) return -1;
    return value % 7;
  }

  static boolean isOfSign(RecordedEvent event) {
    RecordedMethod method = event.getValue("method");
    return method.getName().equals("sign") && method.getType().getName().equals("VmEvents");
  }

  static void compilers() throws Exception {
    List<RecordedEvent> events =
        record(
            recording -> {
              recording.enable("jdk.Compilation").withThreshold(Duration.ZERO);
              recording.enable("jdk.Deoptimization").withStackTrace();
            },
            () -> {
              for (int i = 0; i < 200_000; i++) number = sign(i);
              number = sign(-number - 1);
            });
    RecordedEvent event = first(events, "jdk.Compilation", it -> isOfSign(it) && it.getShort("compileLevel") == 4);
    System.out.println(
        "compiled " + event.getString("method.descriptor") + " " + event.getBoolean("succeded") + " " + event.getBoolean("isOsr")
            + " " + (event.getLong("codeSize") > 0) + " " + (event.getThread().getOSName() != null));
    int id = event.getInt("compileId");
    event = first(events, "jdk.Deoptimization", VmEvents::isOfSign);
    System.out.println("deoptimized at " + top(event) + " " + event.getInt("lineNumber") + " " + (event.getInt("compileId") == id));
  }

  static void spin() {
    for (long end = System.nanoTime() + 100_000_000; System.nanoTime() < end; ) {
      for (int i = 0; i < 100_000; i++) number += i;
    }
  }

  static void samples() throws Exception {
    java.nio.channels.Pipe pipe = java.nio.channels.Pipe.open();
    Thread reader =
        new Thread(
            () -> {
              try {
                pipe.source().read(java.nio.ByteBuffer.allocate(1));
              } catch (java.io.IOException e) {
                throw new AssertionError(e);
              }
            },
            "reader");
    reader.start();
    try (Recording recording = new Recording()) {
      recording.enable("jdk.ExecutionSample").withPeriod(Duration.ofMillis(10));
      recording.enable("jdk.NativeMethodSample").withPeriod(Duration.ofMillis(10));
      recording.start();
      Predicate<RecordedEvent> spins = it -> top(it).startsWith("VmEvents.spin");
      Predicate<RecordedEvent> reads = it -> top(it).contains(".read0");
      List<RecordedEvent> events;
      do {
        startLightThread("spinner", VmEvents::spin).join();
        events = read(recording);
      } while (named(events, "jdk.ExecutionSample").stream().noneMatch(spins)
          || named(events, "jdk.NativeMethodSample").stream().noneMatch(reads));
      for (RecordedEvent event : List.of(first(events, "jdk.ExecutionSample", spins), first(events, "jdk.NativeMethodSample", reads))) {
        System.out.println("sampled " + event.getThread("sampledThread").getJavaName() + " " + event.getString("state"));
      }
    }
    pipe.sink().close();
  }

  static void periodic() throws Exception {
    String names = "CPULoad ThreadCPULoad JavaThreadStatistics ClassLoadingStatistics ThreadAllocationStatistics ThreadDump"
        + " JVMInformation InitialSystemProperty GCHeapConfiguration";
    List<RecordedEvent> events =
        record(
            recording -> {
              for (String name : names.split(" ")) recording.enable("jdk." + name).with("period", "everyChunk");
            },
            VmEvents::spin);
    RecordedEvent event = first(events, "jdk.CPULoad", it -> it.getFloat("jvmUser") > 0);
    System.out.println("load " + (event.getFloat("jvmUser") <= event.getFloat("machineTotal") && event.getFloat("machineTotal") <= 1));
    first(events, "jdk.ThreadCPULoad", it -> it.getThread().getJavaName().equals("main") && it.getFloat("user") > 0);
    first(events, "jdk.JavaThreadStatistics", it -> it.getLong("activeCount") > it.getLong("daemonCount"));
    first(events, "jdk.ClassLoadingStatistics", it -> it.getLong("loadedClassCount") > 400);
    first(events, "jdk.ThreadAllocationStatistics", it -> it.getLong("allocated") > 100_000_000);
    first(events, "jdk.ThreadDump", it -> it.getString("result").contains("VmEvents.periodic"));
    event = first(events, "jdk.JVMInformation", it -> it.getLong("pid") == ProcessHandle.current().pid());
    System.out.println(event.getString("javaArguments") + " with " + event.getString("jvmArguments"));
    System.out.println(first(events, "jdk.InitialSystemProperty", it -> it.getString("key").equals("java.home")).getString("value"));
    System.out.println(first(events, "jdk.GCHeapConfiguration", it -> true).getLong("maxSize"));
  }
}
