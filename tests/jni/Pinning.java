import java.lang.ref.WeakReference;

/** Allocates many times the heap, and asks for a collection, while another thread is in a critical section. */
public class Pinning {
  static native void hold(byte[] array);

  static native boolean isHolding();

  static native void release();

  static volatile Object garbage;

  public static void main(String[] args) throws InterruptedException {
    System.loadLibrary("pinning");
    garbage = new Object();
    var weak = new WeakReference<>(garbage);
    System.gc();
    byte[] array = new byte[16];
    Thread holder = new Thread(() -> hold(array));
    holder.start();
    while (!isHolding()) Thread.sleep(1);
    for (int i = 0; i < 100_000; i++) garbage = new byte[1000];
    System.gc();
    System.out.println("weak reference cleared: " + (weak.get() == null));
    release();
    holder.join();
    System.out.println("written in place: " + (array[7] == 42));
  }
}
