import java.lang.reflect.InvocationTargetException;

/** Asks for figures that only HotSpot has, by reflection, as monitoring libraries do. */
public class InternalBeans {
    public static void main(String[] arguments) throws Exception {
        ask("HotspotRuntimeMBean", "getSafepointCount");
        ask("HotspotThreadMBean", "getInternalThreadCount");
    }

    static void ask(String type, String getter) throws Exception {
        Object bean = Class.forName("sun.management.ManagementFactoryHelper").getMethod("get" + type).invoke(null);
        try {
            System.out.println(Class.forName("sun.management." + type).getMethod(getter).invoke(bean));
        } catch (InvocationTargetException exception) {
            System.out.println(exception.getCause().getClass().getName());
        }
    }
}
