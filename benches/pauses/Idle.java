import java.nio.file.Files;
import java.nio.file.Path;

/**
 * Fills a given number of megabytes, drops nine tenths of them, and reports the resident memory while it does nothing.
 *
 * <p>{@code davit benches/pauses/Idle.java MEGABYTES}, on Linux.
 */
public class Idle {
  public static void main(String[] args) throws Exception {
    byte[][] kept = new byte[Integer.parseInt(args[0]) << 10][];
    java.util.Arrays.setAll(kept, index -> new byte[1000]);
    for (int index = 0; index < kept.length; index++) if (index % 10 != 0) kept[index] = null;
    for (int second = 0; second <= 12; second += 2) {
      String resident = Files.readString(Path.of("/proc/self/status")).split("VmRSS:")[1].split("\n")[0].strip();
      System.out.println("after " + second + " s: " + resident);
      Thread.sleep(2000);
    }
    java.lang.ref.Reference.reachabilityFence(kept);
  }
}
