import java.io.FileOutputStream;
import java.lang.ref.WeakReference;
import java.net.URL;
import java.net.URLClassLoader;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CountDownLatch;
import jdk.jfr.*;
import jdk.jfr.consumer.*;

/** A program's events and the JDK's. */
public class OwnEvents extends Recordings {
  @Name("test.Fields")
  static class Fields extends Event {
    boolean flag = true;
    byte small = -2;
    char letter = '\u20ac';
    short medium = -300;
    int number = Integer.MIN_VALUE;
    long large = -1;
    float single = 1.5f;
    double precise = -2.25;
    String text;
    Class<?> type;
    Thread thread;
  }

  static class Timed extends Event {
    int id;
  }

  static class Derived extends Timed {
    static final String TYPE = EventType.getEventType(Derived.class).getName();
  }

  @Registered(false)
  static class Late extends Event {}

  @Period("endChunk")
  static class Gauge extends Event {}

  public static class Parity extends SettingControl {
    String value = "0";

    public String combine(Set<String> values) {
      return values.iterator().next();
    }

    public void setValue(String value) {
      this.value = value;
    }

    public String getValue() {
      return value;
    }
  }

  static class Filtered extends Event {
    int id;

    @SettingDefinition
    boolean parity(Parity parity) {
      return id % 2 == Integer.parseInt(parity.value);
    }
  }

  public static class Plugin extends Event implements Runnable {
    Class<?> type = getClass();

    public void run() {
      commit();
    }
  }

  static class Slow extends Event {
    static class Gate {
      static final CountDownLatch ENTERED = new CountDownLatch(1), OPENED = new CountDownLatch(1);
    }

    static {
      Gate.ENTERED.countDown();
      try {
        // HotSpot's recorder may wait for the initializer to end.
        if (System.getProperty("java.vm.name").startsWith("Davit")) Gate.OPENED.await();
      } catch (InterruptedException e) {
        throw new AssertionError(e);
      }
    }
  }

  public static void main(String[] args) throws Exception {
    Timed early = new Timed();
    early.commit();
    System.out.println("enabled with no recording: " + early.isEnabled());
    fields();
    settings(early);
    slowInitializer();
    unloading();
    jdkEvents();
  }

  static void commit(String text, Class<?> type) {
    Fields event = new Fields();
    event.text = text;
    event.type = type;
    event.thread = text == null ? null : Thread.currentThread();
    event.commit();
  }

  static void recurse(int depth) {
    if (depth == 0) commit("deep", null);
    else recurse(depth - 1);
  }

  static void fields() throws Exception {
    String pooled = "long enough for the pool \ud800";
    List<RecordedEvent> events =
        record(
            recording -> {},
            () -> {
              commit(null, int.class);
              commit("", String[].class);
              for (int i = 0; i < 3; i++) commit(pooled, java.sql.Date.class);
              commit("x".repeat(300_000), Fields.class);
              recurse(100);
              startLightThread("light", () -> commit("elsewhere", String.class)).join();
            });
    for (String name : "flag small medium number large single precise".split(" ")) {
      System.out.println(name + " " + events.get(0).getValue(name));
    }
    System.out.println("letter " + (int) events.get(0).getChar("letter"));
    for (RecordedEvent event : events) {
      String text = event.getString("text");
      RecordedThread thread = event.getThread(), field = event.getThread("thread");
      System.out.println(
          (text == null ? null : text.length() + "/" + text.hashCode())
              + " in " + thread.getJavaName() + " of " + thread.getThreadGroup().getName()
              + " " + (field != null && field.getJavaThreadId() == thread.getJavaThreadId())
              + " at " + top(event) + (event.getStackTrace().isTruncated() ? " truncated" : ""));
      RecordedClass type = event.getClass("type");
      if (type != null) {
        RecordedClassLoader loader = type.getClassLoader();
        System.out.println("  " + type.getName() + " " + (loader == null ? null : loader.getName()));
        if (type.getName().equals("java.sql.Date")) System.out.println("  " + type.getString("package.module.name"));
      }
    }
  }

  static void settings(Timed early) throws Exception {
    Runnable hook = () -> new Gauge().commit();
    FlightRecorder.addPeriodicEvent(Gauge.class, hook);
    EventFactory factory =
        EventFactory.create(
            List.of(new AnnotationElement(Name.class, "test.Made")), List.of(new ValueDescriptor(int.class, "id")));
    List<RecordedEvent> events =
        record(
            recording -> {
              recording.enable(Timed.class).withThreshold(Duration.ofMillis(200)).withoutStackTrace();
              recording.enable(Filtered.class).with("parity", "1");
            },
            () -> {
              new Timed().commit();
              early.id = 7;
              early.begin();
              Thread.sleep(210);
              early.commit();
              new Derived().commit();
              new Late().commit();
              FlightRecorder.register(Late.class);
              new Late().commit();
              for (int i = 0; i < 4; i++) {
                Filtered event = new Filtered();
                event.id = i;
                event.commit();
              }
              Event made = factory.newEvent();
              made.set(0, 42);
              made.commit();
            });
    FlightRecorder.removePeriodicEvent(hook);
    System.out.println(Derived.TYPE);
    for (RecordedEvent event : events) {
      System.out.println(
          event.getEventType().getName()
              + (event.hasField("id") ? " " + event.getInt("id") : "")
              + (event.getDuration().toMillis() >= 200 ? " long" : "")
              + (event.getStackTrace() == null ? " with no stack" : ""));
    }
  }

  /** A recording starts while another thread is in the initializer of an event class. */
  static void slowInitializer() throws Exception {
    Thread thread = new Thread(() -> new Slow());
    thread.start();
    Slow.Gate.ENTERED.await();
    List<RecordedEvent> events =
        record(
            recording -> {},
            () -> {
              Slow.Gate.OPENED.countDown();
              thread.join();
              new Slow().commit();
            });
    System.out.println(named(events, "OwnEvents$Slow").size() + " after a slow initializer");
  }

  static WeakReference<ClassLoader> runPlugin(String name) throws Exception {
    URL[] path = {OwnEvents.class.getProtectionDomain().getCodeSource().getLocation()};
    try (URLClassLoader loader = new URLClassLoader(name, path, null)) {
      ((Runnable) loader.loadClass("OwnEvents$Plugin").getConstructor().newInstance()).run();
      return new WeakReference<>(loader);
    }
  }

  static void unloading() throws Exception {
    List<RecordedEvent> events =
        record(
            recording -> {},
            () -> {
              for (int i = 0; i < 3; i++) {
                WeakReference<ClassLoader> loader = runPlugin("plugin " + i);
                for (int tries = 0; tries < 5 && loader.get() != null; tries++) System.gc();
                System.out.println("unloaded: " + (loader.get() == null));
              }
            });
    for (RecordedEvent event : events) {
      System.out.println(top(event) + " of " + event.getClass("type").getClassLoader().getName());
    }
  }

  static void jdkEvents() throws Exception {
    List<RecordedEvent> events =
        record(
            recording -> {
              recording.enable("jdk.FileWrite").withThreshold(Duration.ZERO).withStackTrace();
              recording.enable("jdk.JavaErrorThrow").withStackTrace();
            },
            () -> {
              try (FileOutputStream file = new FileOutputStream("written.txt")) {
                file.write(new byte[12]);
              }
              new AssertionError("on purpose").getMessage();
            });
    for (RecordedEvent event : named(events, "jdk.FileWrite")) {
      if ("written.txt".equals(event.getString("path"))) System.out.println(event.getLong("bytesWritten") + " at " + top(event));
    }
    for (RecordedEvent event : named(events, "jdk.JavaErrorThrow")) {
      if ("on purpose".equals(event.getString("message"))) System.out.println(event.getClass("thrownClass").getName() + " at " + top(event));
    }
  }
}
