import java.util.Arrays;
import java.util.concurrent.*;
import java.util.zip.Adler32;
import java.util.zip.CRC32C;

public class Main {
  /** One carrier with virtual threads on it, where the JDK has them. */
  static ExecutorService executor() throws ReflectiveOperationException {
    if (Runtime.version().feature() < 21) return Executors.newSingleThreadExecutor();
    System.setProperty("jdk.virtualThreadScheduler.parallelism", "1");
    return (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
  }

  public static void main(String[] args) throws Exception {
    ExecutorService executor = executor();
    Future<Long> first = executor.submit(() -> new Adler32().getValue());
    Future<Object> second = executor.submit(() -> {
      try {
        return new CRC32C().getValue();
      } catch (VerifyError e) {
        return "unverifiable";
      }
    });
    System.out.println("original " + first.get() + " " + second.get());
    executor.shutdown();
    System.out.println("size: " + Agent.instrumentation.getObjectSize(new int[5]));
    System.out.println("loaded: " + Arrays.asList(Agent.instrumentation.getAllLoadedClasses()).contains(Main.class));
    System.out.println("initiated: " + Arrays.asList(Agent.instrumentation.getInitiatedClasses(null)).contains(Main.class));
  }
}
