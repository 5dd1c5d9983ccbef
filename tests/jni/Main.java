import java.lang.management.ManagementFactory;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicBoolean;

/** Drives every family of JNI functions through the library in exercise.c. */
public class Main {
  interface Greeter {
    default String greet() { return "default"; }
  }

  static class Base implements Greeter {
    boolean z = true; byte b = -2; char c = '\uffee'; short s = -4; int i = 5; long j = 6L << 40; float f = 7.5f; double d = 8.25;
    Object l = "nine";
    static boolean sz; static byte sb; static char sc; static short ss; static int si; static long sj; static float sf;
    static double sd; static Object sl;

    Base() {}
    Base(int i, double d) { this.i = i; this.d = d; }

    String who() { return "base"; }
    boolean z() { return z; } byte b() { return b; } char c() { return c; } short s() { return s; } int i() { return i; }
    long j() { return j; } float f() { return f; } double d() { return d; }
    static float half(float value) { return value / 2; }
    static void fail() { throw new IllegalStateException("from Java"); }

    static String all(boolean z, byte b, char c, short s, int i, long j, float f, double d, Object l, float g, long k) {
      return Arrays.asList(z, b, (int) c, s, i, j, f, d, l, g, k).toString();
    }
  }

  static class Derived extends Base {
    static int i = -1;

    @Override String who() { return "derived"; }
    @Override public String greet() { return "overridden"; }
  }

  interface Constants { int INHERITED = 42; }

  static class Defined implements Constants {}

  static class Announced {
    static { System.out.println("initializing Announced"); }
  }

  static native int onLoadCount();
  static native String fieldCorners(Derived derived, Class<?> implementer);
  static native String deleteTwice();
  static native String popWithoutPush();
  static native Object[] emptyArrayOf(Class<?> component);
  static native boolean unconstructedStringHasNoText();
  static native String criticalString(String text);
  static native String spill(boolean z, byte b, char c, short s, int i, long j, Object l, float f1, double d1, float f2,
      double d2, float f3, double d3, float f4, double d4, float f5, byte last);
  static native float mix(float f, int i, double d, long j);
  static native byte narrowByte(int value);
  static native char narrowChar(int value);
  static native boolean narrowBoolean(int value);
  static native int over(int value);
  static native int over(String[] value);
  static native int odd_name$é();
  static native int registered(int value);
  static native int register(boolean valid);
  static native void unregister();
  static native void missing();
  synchronized native boolean holdsOwnLock();
  synchronized native void deleteSelf();
  synchronized native int underOwnLock(java.util.function.IntSupplier action);
  static synchronized native int underClassLock(java.util.function.IntSupplier action);
  static native String call(int form);
  static native String dispatch(Base target);
  static native double sumResults(Base target);
  static native Object construct(int form);
  static native void copyFieldsToStatics(Base from);
  static native void copyStaticsToFields(Base to);
  static native String strings(String text);
  static native String reverse(String text);
  static native Object[] arrays(int[] numbers);
  static native void provoke(int fault);
  static native Throwable catchFromJava();
  static native String references(Object object);
  static native void keep(Object strong, Object weak);
  static native Object kept(boolean strong);
  static native long criticalSum(int[] first, int[] second);
  static native String types();
  static native Object[] reflect(Method method, Field field);
  static native Class<?> define(byte[] bytes, ClassLoader loader);
  static native Module moduleOf(Class<?> type);
  static native ByteBuffer wrapNativeMemory();
  static native long firstByteAndCapacity(Object buffer);
  static native boolean lockAndCheck(Object lock);
  static native void lockForGood(Object lock);
  static native int runOnNativeThread(Runnable task, boolean daemon);
  static native int recurse(int depth);

  static int recurseFromNative(int depth) { return recurse(depth + 1); }

  static void say(String label, Callable<Object> check) {
    try {
      System.out.println(label + ": " + check.call());
    } catch (Throwable thrown) {
      System.out.println(label + " threw " + thrown.getClass().getName());
    }
  }

  public static void main(String[] args) throws Exception {
    System.loadLibrary("exercise");
    say("JNI_OnLoad", Main::onLoadCount);
    say("stack arguments", () -> spill(true, (byte) -1, '\uffff', (short) -3, -4, -5L << 33, "x", 1, 2, 3, 4, 5, 6, 7, 8, 9, (byte) -9));
    say("mixed registers", () -> mix(1.5f, 2, 3.25, 4));
    say("narrow results", () -> narrowByte(0x1ff) + " " + (int) narrowChar(-1) + " " + narrowBoolean(2) + " " + narrowBoolean(256));
    say("mangled names", () -> over(1) + " " + over(new String[3]) + " " + odd_name$é());
    say("before registering", () -> registered(1));
    say("registering what is not there", () -> register(false));
    say("registered", () -> register(true) + registered(20));
    say("unregistered", () -> { unregister(); return registered(1); });
    try {
      missing();
    } catch (UnsatisfiedLinkError error) {
      System.out.println(error.getMessage());
    }
    say("synchronized", () -> new Main().holdsOwnLock());
    for (int form : new int[] {0, 1, 2}) {
      say("call form " + form, () -> call(form));
      say("constructor form " + form, () -> ((Base) construct(form)).i + " " + ((Base) construct(form)).d);
    }
    say("dispatch", () -> dispatch(new Derived()));
    say("results", () -> sumResults(new Derived()));
    say("fields", () -> {
      Base to = (Base) construct(2);
      copyFieldsToStatics(new Base());
      copyStaticsToFields(to);
      return Base.all(to.z, to.b, to.c, to.s, to.i, to.j, to.f, to.d, to.l, Base.sf, Base.sj);
    });
    for (String text : new String[] {"plain", "caf\u00e9\0", "\u20ac\ud83d\ude00\ud800"}) {
      say("strings", () -> strings(text) + " " + reverse(reverse(text)).equals(text));
    }
    int[] numbers = {1, 2, 3, 4};
    say("arrays", () -> Arrays.deepToString(arrays(numbers)) + Arrays.toString(numbers));
    for (int fault = 0; fault < 14; fault++) {
      int chosen = fault;
      say("fault " + fault, () -> { provoke(chosen); return "nothing"; });
    }
    say("caught", Main::catchFromJava);
    say("references", () -> references(new Object()));
    say("global references", () -> {
      keep(new StringBuilder("strong"), new StringBuilder("weak"));
      System.gc();
      return kept(true) + " " + kept(false);
    });
    say("critical sections", Main::criticalSectionsUnderCollection);
    say("critical strings", () -> criticalString("ab") + ", " + criticalString("a\u20ac"));
    say("unconstructed string", Main::unconstructedStringHasNoText);
    say("deleted twice", Main::deleteTwice);
    say("pop without push", Main::popWithoutPush);
    say("array of an uninitialized class", () -> emptyArrayOf(Announced[].class).length);
    say("field corners", () -> fieldCorners(new Derived(), Defined.class));
    say("types", Main::types);
    say("reflection", () -> Arrays.toString(reflect(Base.class.getDeclaredMethod("who"), Base.class.getDeclaredField("si"))));
    say("defined", () -> {
      ClassLoader loader = new ClassLoader(null) {};
      Class<?> defined = define(Files.readAllBytes(Path.of(Main.class.getResource("Main$Defined.class").toURI())), loader);
      return defined.getName() + " " + (defined.getClassLoader() == loader);
    });
    say("module", () -> moduleOf(String[].class));
    say("buffers", () -> wrapNativeMemory().get(2) + " " + firstByteAndCapacity(ByteBuffer.allocateDirect(7).put((byte) 3))
        + " " + firstByteAndCapacity(ByteBuffer.allocate(1)));
    say("monitor", () -> lockAndCheck(numbers) + " " + Thread.holdsLock(numbers));
    say("monitor of a detached thread", () -> {
      runOnNativeThread(() -> {
        for (int hold = 0; hold < 20; hold++) lockForGood(numbers);
        System.gc();
        long[] self = {Thread.currentThread().getId()};
        for (var held : ManagementFactory.getThreadMXBean().getThreadInfo(self, true, false)[0].getLockedMonitors()) {
          say("held by no frame", () -> held.getClassName() + " " + held.getLockedStackDepth());
        }
      }, false);
      return lockAndCheck(numbers) + " " + Thread.holdsLock(numbers);
    });
    for (boolean daemon : new boolean[] {false, true}) {
      Thread[] seen = {null};
      say("attached", () -> runOnNativeThread(() -> seen[0] = Thread.currentThread(), daemon) + " " + seen[0].getName() + " "
          + seen[0].isDaemon() + " " + seen[0].isAlive());
    }
    say("overflow through native frames", () -> recurse(0));
  }

  static boolean criticalSectionsUnderCollection() throws InterruptedException {
    AtomicBoolean done = new AtomicBoolean();
    Thread collector = new Thread(() -> {
      for (int round = 0; round < 20; round++) System.gc();
      done.set(true);
    });
    collector.start();
    boolean correct = true;
    while (!done.get()) {
      int[] first = new int[5000], second = new int[5000];
      Arrays.fill(first, 3);
      correct &= criticalSum(first, second) == 15000 && second[4999] == 15000;
    }
    collector.join();
    return correct;
  }
}
