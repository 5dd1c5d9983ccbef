import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.concurrent.Semaphore;
import java.util.stream.Stream;
import sun.misc.Unsafe;

/** Takes all of the process's mappings and gives them back one by one, so that each step of starting a thread fails. */
public class Mappings {
    public static void main(String[] arguments) throws Exception {
        var field = Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        var unsafe = (Unsafe) field.get(null);
        // Enough to trace for a collection to want helper threads.
        Object[] live = Stream.generate(Object::new).limit(200_000).toArray();

        Path file = Files.write(Files.createTempFile("mapped", null), new byte[1]);
        var mappings = new ArrayDeque<ByteBuffer>();
        try (var channel = FileChannel.open(file)) {
            Files.delete(file);
            while (true) {
                mappings.add(channel.map(FileChannel.MapMode.READ_ONLY, 0, 1));
            }
        } catch (IOException noneLeft) {
            // The loop has no other end.
        }

        Semaphore running = new Semaphore(0), never = new Semaphore(0);
        int started = 0, refused = 0;
        for (int round = 0; round < 16; round++) {
            unsafe.invokeCleaner(mappings.remove());
            System.gc();
            Thread thread = new Thread(() -> {
                running.release();
                never.acquireUninterruptibly();
            });
            thread.setDaemon(true);
            try {
                thread.start();
                running.acquire();
                started++;
            } catch (OutOfMemoryError error) {
                refused++;
            }
        }
        java.lang.ref.Reference.reachabilityFence(live);
        System.out.println("some refused: " + (refused > 0));
        System.out.println("some started: " + (started > 0));
    }
}
