// Echoes requests over 10,000 loopback connections, with a virtual thread at each end of each.
// The clients draw from one supply of requests, so a connection that starves shows in the figures on standard error.
import com.sun.management.UnixOperatingSystemMXBean;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;

public class EchoServer {
    static final int CONNECTIONS = 10_000;
    static final int REQUESTS = 400_000;
    static final int REQUEST_BYTES = 64;
    static final int FILES_FOR_THE_VM = 100;

    record Tally(int requests, long longestNanos, long checksum) {}

    static final AtomicInteger ISSUED = new AtomicInteger();
    static final CountDownLatch START = new CountDownLatch(1);

    static Void serve(Socket socket) throws IOException {
        try (socket) {
            byte[] buffer = new byte[REQUEST_BYTES];
            for (int length; (length = socket.getInputStream().read(buffer)) > 0; ) {
                socket.getOutputStream().write(buffer, 0, length);
            }
        }
        return null;
    }

    static Tally request(Socket socket) throws IOException, InterruptedException {
        ByteBuffer request = ByteBuffer.allocate(REQUEST_BYTES), reply = ByteBuffer.allocate(REQUEST_BYTES);
        int requests = 0;
        long longest = 0, checksum = 0;
        START.await();
        for (int number; (number = ISSUED.getAndIncrement()) < REQUESTS; requests++) {
            request.putLong(0, number * 0x9e3779b97f4a7c15L).putInt(REQUEST_BYTES - 4, number);
            long sent = System.nanoTime();
            socket.getOutputStream().write(request.array());
            socket.getInputStream().readNBytes(reply.array(), 0, REQUEST_BYTES);
            longest = Math.max(longest, System.nanoTime() - sent);
            if (!reply.equals(request)) throw new IOException("a wrong reply to request " + number);
            checksum += reply.hashCode();
        }
        return new Tally(requests, longest, checksum);
    }

    public static void main(String[] args) throws Exception {
        // Both ends of a connection count against this process's limit on open files.
        var system = (UnixOperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
        long connections = Math.min(CONNECTIONS, (system.getMaxFileDescriptorCount() - FILES_FOR_THE_VM) / 2);
        InetAddress loopback = InetAddress.getLoopbackAddress();
        var executor = Executors.newVirtualThreadPerTaskExecutor();
        List<Socket> sockets = new ArrayList<>();
        List<Future<Tally>> clients = new ArrayList<>();
        try (ServerSocket listener = new ServerSocket(0, 0, loopback)) {
            while (clients.size() < connections) {
                Socket client = new Socket(loopback, listener.getLocalPort()), server = listener.accept();
                sockets.add(client);
                executor.submit(() -> serve(server));
                clients.add(executor.submit(() -> request(client)));
            }
        }

        long start = System.nanoTime(), fewest = REQUESTS, longest = 0, checksum = 0;
        START.countDown();
        for (Future<Tally> client : clients) {
            Tally tally = client.get();
            fewest = Math.min(fewest, tally.requests());
            longest = Math.max(longest, tally.longestNanos());
            checksum += tally.checksum();
        }
        double seconds = (System.nanoTime() - start) / 1e9;
        for (Socket socket : sockets) socket.close();
        executor.close();
        System.out.println(checksum);
        System.err.printf("%d connections, %.0f requests/s, longest latency %d ms, fewest requests %d (mean %d)%n",
                connections, REQUESTS / seconds, longest / 1_000_000, fewest, REQUESTS / connections);
    }
}
