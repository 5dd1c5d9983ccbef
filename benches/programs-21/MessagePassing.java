// Passes numbers along rings of virtual threads, each of which parks until its neighbour has one for it.
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;

public class MessagePassing {
    static final int RINGS = 8;
    static final int MEMBERS = 250;
    static final int LAPS = 4000;

    public static void main(String[] args) {
        AtomicLong checksum = new AtomicLong();
        try (var executor = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int ring = 0; ring < RINGS; ring++) {
                List<BlockingQueue<Long>> boxes = new ArrayList<>();
                while (boxes.size() < MEMBERS) boxes.add(new ArrayBlockingQueue<>(1));
                boxes.get(0).add((long) ring);
                for (int member = 0; member < MEMBERS; member++) {
                    BlockingQueue<Long> in = boxes.get(member), out = boxes.get((member + 1) % MEMBERS);
                    executor.submit(() -> {
                        long message = 0;
                        for (int lap = 0; lap < LAPS; lap++) {
                            message = in.take() * 31 + lap;
                            out.put(message);
                        }
                        return checksum.addAndGet(message);
                    });
                }
            }
        }
        System.out.println(checksum);
    }
}
