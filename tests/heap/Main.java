import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;
import java.util.stream.LongStream;

public class Main {
  static volatile boolean hasBegun;
  static volatile long sink;

  static void layout() throws ReflectiveOperationException {
    var flags = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
    var numbers = LongStream.range(0, 100_000).boxed().toList();
    System.gc();
    System.out.printf("%d GB, aligned to %s, compressed %s, scale %s, sum %d%n", Runtime.getRuntime().maxMemory() >> 30,
        flags.getVMOption("ObjectAlignmentInBytes").getValue(), flags.getVMOption("UseCompressedOops").getValue(),
        Class.forName("sun.misc.Unsafe").getField("ARRAY_OBJECT_INDEX_SCALE").get(null),
        numbers.stream().mapToLong(Long::longValue).sum());
  }

  static long collections(String name) {
    var beans = ManagementFactory.getGarbageCollectorMXBeans().stream();
    return beans.filter(bean -> bean.getName().equals(name)).findAny().orElseThrow().getCollectionCount();
  }

  static void cycle() {
    long[][] kept = new long[100_000][];
    while (collections("ConcurrentMarkSweep") < 3) {
      for (int i = 0; i < kept.length; i++) kept[i] = new long[30];
    }
    System.out.println("full collections: " + collections("MarkSweepCompact"));
  }

  /** Its only index is always in bounds when the stride is zero, however long it runs. */
  static long sum(int[] values, int stride, int count) {
    long sum = 1;
    for (int i = 0; i < count; i++) sum = sum * 31 % 1_000_003 % (sum | 1 << 30) + values[i * stride];
    return sum;
  }

  static void loop() throws InterruptedException {
    int[] values = new int[256];
    for (int i = 0; i < 50_000; i++) sink = sum(values, i & 1, 200);
    Thread worker = new Thread(() -> {
      hasBegun = true;
      sink = sum(values, 0, Integer.MAX_VALUE);
    });
    worker.setDaemon(true);
    worker.start();
    while (!hasBegun) Thread.sleep(1);
    Thread.sleep(50);
    System.gc();
    Thread.sleep(50);
    System.out.println("collected during the loop: " + worker.isAlive());
  }

  public static void main(String[] args) throws Exception {
    Main.class.getDeclaredMethod(args[0]).invoke(null);
  }
}
