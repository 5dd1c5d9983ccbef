import java.net.URL;
import java.net.URLClassLoader;

/** Goes with `profiler.c`. */
public class Profiler {
    static class Shape {
        int corners() {
            return 3;
        }
    }

    static class Square extends Shape {
        @Override
        int corners() {
            return 4;
        }
    }

    static class Plugin {
        static void work() {}
    }

    static volatile Shape shape = new Shape();
    static int samples;
    static Object kept;

    static native void sample(boolean isEnabled);

    static native long idOfWork(Class<?> plugin);

    static native boolean isValid(long id);

    /** The agent calls this from within an allocation. By the last call the loop is optimized, and knows one shape. */
    static void sampled() throws ReflectiveOperationException {
        if (++samples == 4000) {
            shape = (Shape) Class.forName("Profiler$Square").getDeclaredConstructor().newInstance();
        }
    }

    static void allocateUntilSquare() {
        while (shape.corners() == 3) kept = new int[8];
    }

    static Class<?> newPlugin() throws ReflectiveOperationException {
        URL folder = Profiler.class.getProtectionDomain().getCodeSource().getLocation();
        return new URLClassLoader(new URL[] {folder}, null).loadClass("Profiler$Plugin");
    }

    public static void main(String[] arguments) throws Exception {
        sample(true);
        allocateUntilSquare();
        sample(false);
        System.out.println(shape.corners() + " corners");

        // Each plugin is likely to get the memory of the one before.
        long earlier = idOfWork(newPlugin());
        for (int round = 0; round < 3; round++) {
            System.gc();
            System.gc();
            kept = newPlugin();
            long id = idOfWork((Class<?>) kept);
            System.out.println("unloaded: " + isValid(earlier) + ", loaded: " + isValid(id));
            earlier = id;
            kept = null;
        }
    }
}
