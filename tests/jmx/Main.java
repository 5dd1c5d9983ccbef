import static support.Checks.*;

import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.RuntimeMXBean;
import javax.management.MBeanServerConnection;
import javax.management.remote.JMXConnector;
import javax.management.remote.JMXConnectorFactory;
import javax.management.remote.JMXServiceURL;

/** Connects to its own VM's agent, as a monitoring tool would. */
public class Main {
  public static void main(String[] args) throws Exception {
    String port = System.getProperty("com.sun.management.jmxremote.port");
    JMXServiceURL address = new JMXServiceURL("service:jmx:rmi:///jndi/rmi://127.0.0.1:" + port + "/jmxrmi");
    try (JMXConnector connector = JMXConnectorFactory.connect(address)) {
      MBeanServerConnection remote = connector.getMBeanServerConnection();
      long pid = ManagementFactory.getPlatformMXBean(remote, RuntimeMXBean.class).getPid();
      say("this process", pid == ProcessHandle.current().pid());
      ManagementFactory.getPlatformMXBean(remote, HotSpotDiagnosticMXBean.class).setVMOption("HeapDumpPath", "dumps");
    }
    say("set", ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class).getVMOption("HeapDumpPath").getValue());
  }
}
