import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;
import java.net.URL;
import java.net.URLClassLoader;

/** Keeps only the loader of a class that has resolved a constant, and dumps the heap to the file that it is given. */
public class Plugin {
    static ClassLoader loader;

    public static int use() {
        return "a constant of the plugin".length();
    }

    public static void main(String[] arguments) throws Exception {
        loader = new URLClassLoader(new URL[] {Plugin.class.getProtectionDomain().getCodeSource().getLocation()}, null);
        loader.loadClass("Plugin").getMethod("use").invoke(null);
        ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class).dumpHeap(arguments[0], true);
    }
}
