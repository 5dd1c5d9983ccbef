import com.sun.management.HotSpotDiagnosticMXBean;
import java.io.IOException;
import java.lang.management.ManagementFactory;

/** Keeps a chain of objects, and dumps the heap to the file that it is given or else runs out of memory. */
public class Hoard {
    static class Base {
        short tag = -2;
    }

    static final class Link extends Base {
        long number;
        boolean isOdd;
        Link next;
    }

    static int[] large = new int[700_000];

    public static void main(String[] arguments) throws IOException {
        large[large.length - 1] = 77;
        Link chain = null;
        for (int number = 0; number < 1000 || arguments.length == 0; number++) {
            Link link = new Link();
            link.number = number;
            link.isOdd = number % 2 == 1;
            link.next = chain;
            chain = link;
        }
        var diagnostic = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
        diagnostic.dumpHeap(arguments[0], true);
        try {
            diagnostic.dumpHeap(arguments[0], false);
        } catch (IOException refusal) {
            System.out.println("kept " + chain.number + "; a second dump is refused");
        }
    }
}
