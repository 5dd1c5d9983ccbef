import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import java.lang.management.ThreadMXBean;
import java.util.concurrent.locks.LockSupport;

/** Waits for figures that must grow although no wait ends and no collection comes. */
public class Gauges {
    static Object kept;

    static long start(Runnable task) {
        Thread thread = new Thread(task);
        thread.setDaemon(true);
        thread.start();
        return thread.getId();
    }

    public static synchronized void main(String[] arguments) throws Exception {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        threads.setThreadContentionMonitoringEnabled(true);
        long blocked = start(() -> {
            synchronized (Gauges.class) {
                kept = null;
            }
        });
        long parked = start(() -> {
            while (true) LockSupport.park();
        });
        while (threads.getThreadInfo(blocked).getBlockedTime() < 50) Thread.sleep(5);
        while (threads.getThreadInfo(parked).getWaitedTime() < 50) Thread.sleep(5);
        System.out.println("the blocked thread has waited for " + threads.getThreadInfo(blocked).getWaitedTime());

        for (MemoryPoolMXBean pool : ManagementFactory.getMemoryPoolMXBeans()) {
            if (!pool.getName().equals("Tenured Gen")) continue;
            pool.setUsageThreshold(20 << 20);
            kept = new byte[100 << 20];
            while (pool.getUsageThresholdCount() == 0) Thread.sleep(5);
            System.out.println("crossings: " + pool.getUsageThresholdCount());
        }
    }
}
