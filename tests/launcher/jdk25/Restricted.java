import java.lang.foreign.MemorySegment;
import java.lang.reflect.Field;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

/** Says which of the features that options can switch off are on. */
@SuppressWarnings({"removal", "restricted"})
public class Restricted {
  static final CountDownLatch finalized = new CountDownLatch(1);

  @Override
  protected void finalize() {
    finalized.countDown();
  }

  public static void main(String[] args) throws Exception {
    new Restricted();
    System.gc();
    Runtime.getRuntime().runFinalization();
    System.out.println(finalized.await(2, TimeUnit.SECONDS));
    try {
      System.out.println(MemorySegment.NULL.reinterpret(8).byteSize());
    } catch (IllegalCallerException refused) {
      System.out.println("no native access");
    }
    Field field = Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");
    field.setAccessible(true);
    try {
      ((sun.misc.Unsafe) field.get(null)).freeMemory(0);
    } catch (UnsupportedOperationException refused) {
      System.out.println("no unsafe access");
    }
  }
}
