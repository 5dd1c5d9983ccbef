import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;

/** Hands objects to an empty method, as a benchmark does, and says whether hot code still makes them. */
public class Sink {
  static void consume(Object object, double number) {}

  static void work(int round) {
    consume(new long[4], round * 0.5);
  }

  public static void main(String[] args) {
    ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    long before = 0;
    for (int round = 0; round < 30_000; round++) {
      before = round == 20_000 ? threads.getCurrentThreadAllocatedBytes() : before;
      work(round);
    }
    System.out.println(threads.getCurrentThreadAllocatedBytes() - before >= 10_000 * 48);
  }
}
