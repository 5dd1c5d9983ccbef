import static support.Checks.*;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.IntSupplier;

/** A frozen frame keeps its class and data for just as long as its thread can still run. */
final class Reachability {
  static final class Loader extends ClassLoader {
    IntSupplier newGuest() throws ReflectiveOperationException {
      byte[] bytes = bytesOf("Guest");
      return (IntSupplier) defineClass("Guest", bytes, 0, bytes.length).getConstructor().newInstance();
    }
  }

  static final List<Reference<Object>> WATCHED = new CopyOnWriteArrayList<>();

  static <T> T watch(T object) {
    WATCHED.add(new WeakReference<>(object));
    return object;
  }

  static long survivors() {
    return WATCHED.stream().filter(reference -> !reference.refersTo(null)).count();
  }

  static boolean areAllCollected() throws InterruptedException {
    boolean result = afterGc(() -> survivors() == 0);
    WATCHED.clear();
    return result;
  }

  /** Leaves a class to which nothing refers but the frames of the crowd. */
  static Crowd frozenInGuest(int warmUps) throws Exception {
    AtomicReference<IntSupplier> guest = new AtomicReference<>(watch(new Loader()).newGuest());
    Crowd.Task visit = id -> guest.get().getAsInt();
    Crowd.warmUp(warmUps, visit);
    Crowd crowd = new Crowd(Crowd.SIZE, visit);
    crowd.freeze();
    guest.set(null);
    System.gc();
    return crowd;
  }

  /** Pauses within the guest and again after it. The handle keeps the guest out of this method's compiled code. */
  static int visitAndStay(AtomicReference<MethodHandle> guest, int depth) throws Throwable {
    if (depth > 0) return visitAndStay(guest, depth - 1) + 1;
    int result = (int) guest.get().invokeExact();
    Crowd.pause();
    return result;
  }

  static Crowd frozenAfterGuest(int warmUps) throws Exception {
    MethodHandle get = MethodHandles.lookup().findVirtual(IntSupplier.class, "getAsInt", MethodType.methodType(int.class));
    AtomicReference<MethodHandle> guest = new AtomicReference<>(get.bindTo(watch(new Loader()).newGuest()));
    Crowd.warmUp(warmUps, id -> visitAndStay(guest, 1));
    Crowd crowd = new Crowd(Crowd.SIZE, id -> visitAndStay(guest, 40));
    crowd.freeze();
    crowd.wake();
    crowd.freeze();
    guest.set(null);
    return crowd;
  }

  static int hold(int id) {
    int[] data = watch(new int[1000]);
    Crowd.pause();
    return data[id];
  }

  static void check() throws Exception {
    for (int warmUps : new int[] {0, Crowd.HOT}) {
      String label = "a class in frozen frames after " + warmUps + " calls";
      Crowd crowd = frozenInGuest(warmUps);
      say(label + ", is kept", survivors() == 1);
      say(label + ", works", crowd.finish());
      say(label + ", goes when they end", areAllCollected());
      crowd = null;
      frozenInGuest(warmUps);
      say(label + ", goes when they are abandoned", areAllCollected());
      crowd = frozenAfterGuest(warmUps);
      say(label + ", goes when only older ones are left", areAllCollected());
      say(label + ", and those work", crowd.finish());
    }

    Crowd crowd = new Crowd(Crowd.SIZE, Reachability::hold);
    crowd.freeze();
    say("arrays that frozen frames keep", survivors());
    crowd.threads.forEach(Reachability::watch);
    crowd = null;
    say("abandoned threads and their arrays are collected", areAllCollected());

    // So few may still be on their stacks when the collection begins.
    for (int i = 0; i < 3; i++) {
      Thread thread = watch(Thread.startVirtualThread(() -> hold(0)));
      Crowd.await(() -> thread.getState() == Thread.State.WAITING);
    }
    say("a few abandoned threads are collected", areAllCollected());
  }
}
