import static support.Checks.*;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.MutableCallSite;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.IntUnaryOperator;
import java.util.function.Supplier;

/** Compiled code takes as settled only what is, and its intrinsics do what their methods do. */
public class Main {
  static final int WARM = 12_000;
  static final MethodHandles.Lookup LOOKUP = MethodHandles.lookup();

  /** Prints what the action gives once it is optimized. */
  static void hot(String label, Action action) {
    show(label, () -> {
      for (int i = 0; i < WARM; i++) {
        action.run();
      }
      return action.run();
    });
  }

  static class Loader extends ClassLoader {
    Class<?> define(byte[] bytes) {
      return defineClass(null, bytes, 0, bytes.length);
    }
  }

  static class Broken {
    static int value = 1;

    static {
      for (int i = 0; i < WARM; i++) {
        garbage = BrokenChild.read();
      }
      if (value == 1) {
        throw new IllegalStateException();
      }
    }
  }

  static class BrokenChild extends Broken {
    static int read() {
      return Broken.value;
    }
  }

  static void initialization() {
    show("a superclass fails", () -> Broken.value);
    show("its field afterwards", () -> BrokenChild.read());
  }

  /** Gets version 52, and its field is made final. */
  public static class Old implements IntUnaryOperator {
    static int number;

    @Override
    public int applyAsInt(int value) {
      if (value != 0) {
        number = value;
      }
      return number;
    }
  }

  static void reassignedFinal() throws Exception {
    byte[] bytes = bytesOf("Main$Old");
    ByteBuffer file = ByteBuffer.wrap(bytes).putShort(6, (short) 52).position(8);
    for (int left = file.getShort() - 1; left > 0; left--) {
      int tag = file.get();
      int size = tag == 1 ? file.getShort() : tag == 7 || tag == 8 ? 2 : 4;
      file.position(file.position() + size);
    }
    // Past the flags, the class, its superclass, its one interface and the count of fields.
    file.putShort(file.position() + 12, (short) 0x18);
    IntUnaryOperator old = (IntUnaryOperator) new Loader().define(bytes).getConstructor().newInstance();
    for (int value = 1; value <= 2; value++) {
      old.applyAsInt(value);
      hot("an old class's final field after assigning " + value, () -> old.applyAsInt(0));
    }
  }

  static final MethodHandle REVERSE_CHAR = find(Character.class, "reverseBytes", char.class, char.class);

  static MethodHandle find(Class<?> holder, String name, Class<?> result, Class<?>... parameters) {
    try {
      return LOOKUP.findStatic(holder, name, MethodType.methodType(result, parameters));
    } catch (ReflectiveOperationException e) {
      throw new AssertionError(e);
    }
  }

  final int constant() {
    return 1;
  }

  static void intrinsics() throws Throwable {
    hot("clone of booleans", () -> Arrays.toString(new boolean[] {garbage != LOOKUP, false, true}.clone()));
    hot("an intrinsic through a handle", () -> (int) (char) REVERSE_CHAR.invokeExact((char) (garbage == LOOKUP ? 0 : 0x80)));
    MethodHandle constant = LOOKUP.findVirtual(Main.class, "constant", MethodType.methodType(int.class));
    Main main = new Main();
    hot("a handle that needs no dispatch", () -> (int) constant.bindTo(main).invokeExact());
    show("the same on null", () -> (int) constant.bindTo(null).invokeExact());
  }

  static boolean flag;

  static void spinWait() throws Exception {
    Thread spinner = spawn(() -> {
      while (!flag) {
        Thread.onSpinWait();
      }
    });
    Thread.sleep(200);
    flag = true;
    spinner.join();
    say("a loop around onSpinWait sees a change", true);
  }

  public static class Plugin implements Supplier<Integer> {
    public static int value() {
      return 1;
    }

    @Override
    public Integer get() {
      return 1;
    }
  }

  static Supplier<Integer> next;
  static boolean collects;

  /** The object's class is read for the call, and the object is of no other use after the collection. */
  static Class<?> classAfter(Runnable collection) {
    Supplier<Integer> task = next;
    next = null;
    task.get();
    collection.run();
    return task.getClass();
  }

  static void classOfDeadObject() throws Exception {
    Runnable[] collections = {() -> {}, () -> garbage = null, () -> garbage = "", () -> {
      if (collects) {
        System.gc();
      }
    }};
    for (int i = 0; i < 2 * WARM; i++) {
      next = i % 3 == 0 ? () -> 0 : i % 3 == 1 ? () -> 1 : new Plugin();
      classAfter(collections[i % 4]);
    }
    collects = true;
    loadHiddenPlugin();
    say("getClass after a collection", classAfter(collections[3]).getName().startsWith("Main$Plugin/"));
  }

  @SuppressWarnings("unchecked")
  static void loadHiddenPlugin() throws Exception {
    Class<?> hidden = LOOKUP.defineHiddenClass(bytesOf("Main$Plugin"), true).lookupClass();
    next = (Supplier<Integer>) hidden.getConstructor().newInstance();
  }

  static final MutableCallSite SITE = new MutableCallSite(MethodType.methodType(int.class));
  static final MethodHandle CALL = SITE.dynamicInvoker();

  static WeakReference<Object> callPlugin() {
    Loader loader = new Loader();
    SITE.setTarget(find(loader.define(bytesOf("Main$Plugin")), "value", int.class));
    hot("a call site", () -> (int) CALL.invokeExact());
    return new WeakReference<>(loader);
  }

  static void retargetedSite() throws Exception {
    WeakReference<Object> loader = callPlugin();
    SITE.setTarget(MethodHandles.constant(int.class, 2));
    say("its old target's loader is collected", afterGc(() -> loader.get() == null));
    hot("its new target", () -> (int) CALL.invokeExact());
  }

  static final Set<Integer> FINALIZED = ConcurrentHashMap.newKeySet();

  static class Base {
    Base(int unused) {}
  }

  static class Resource extends Base {
    int id;

    Resource(int id, boolean failsEarly) {
      super(failsEarly ? 1 / 0 : 0);
      this.id = id;
    }

    @Override
    protected void finalize() {
      FINALIZED.add(id);
    }
  }

  static void finalizers() throws Exception {
    hot("a constructor that has met no finalizer", () -> (garbage = new Base(0)) != null);
    for (int id = 1; id <= WARM; id++) {
      try {
        new Resource(id, id % 2 == 0);
      } catch (ArithmeticException expected) {
        garbage = null;
      }
    }
    say("constructed objects are finalized", afterGc(() -> FINALIZED.size() >= WARM / 2));
    say("others are too", FINALIZED.contains(0));
  }

  public static void main(String[] args) throws Throwable {
    initialization();
    reassignedFinal();
    intrinsics();
    spinWait();
    classOfDeadObject();
    retargetedSite();
    finalizers();
  }
}
