<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="farm 20250114-031500" tests="12" failures="3" errors="5" skipped="2" time="120.25">
  <testsuite name="desktop 2.7 CpuRef" timestamp="2025-01-14T03:15:00" tests="3" errors="0" failures="1" skipped="1" time="0.25">
    <properties>
      <property name="target" value="desktop" />
      <property name="tflite" value="2.7" />
      <property name="backend" value="CpuRef" />
      <property name="status" value="complete" />
    </properties>
    <testcase name="Add" classname="desktop.tflite-2_7.CpuRef.Suite" time="0.25">
      <system-out>INFO: fine
</system-out>
    </testcase>
    <testcase name="Prod_Fp32_Test" classname="desktop.tflite-2_7.CpuRef.ProdTests" time="0.0">
      <failure message="failed: ReduceTest.cpp:12: ERROR: CHECK( actual[i] == expected[i] ) is NOT correct!" type="failed">INFO: TfLiteArmnnDelegate: Created TfLite ArmNN delegate.
ReduceTest.cpp:12: ERROR: CHECK( actual[i] == expected[i] ) is NOT correct!
  values: CHECK( 6 == 0 )
INFO: Shutdown time: 0.02 ms.
</failure>
    </testcase>
    <testcase name="Gelu" classname="desktop.tflite-2_7.CpuRef.Suite" time="0.0">
      <skipped message="skipped" type="skipped" />
    </testcase>
  </testsuite>
  <testsuite name="rpi4 2.5 CpuAcc" timestamp="2025-01-14T03:15:00" tests="3" errors="1" failures="1" skipped="1" time="0.0">
    <properties>
      <property name="target" value="rpi4" />
      <property name="tflite" value="2.5" />
      <property name="backend" value="CpuAcc" />
      <property name="status" value="complete" />
    </properties>
    <testcase name="Prod_Fp32_Test" classname="rpi4.tflite-2_5.CpuAcc.ProdTests" time="0.0">
      <failure message="failed: ReduceTest.cpp:12: ERROR: CHECK( actual[i] == expected[i] ) is NOT correct!" type="failed">INFO: TfLiteArmnnDelegate: Created TfLite ArmNN delegate.
ReduceTest.cpp:12: ERROR: CHECK( actual[i] == expected[i] ) is NOT correct!
  values: CHECK( 6 == 0 )
INFO: Shutdown time: 0.02 ms.
</failure>
    </testcase>
    <testcase name="Gelu" classname="rpi4.tflite-2_5.CpuAcc.Suite" time="0.0">
      <skipped message="failed (expected): no GELU" type="failed">no GELU</skipped>
    </testcase>
    <testcase name="Pad" classname="rpi4.tflite-2_5.CpuAcc.Suite" time="0.0">
      <error message="crashed with exit status 0" type="crashed" />
    </testcase>
  </testsuite>
  <testsuite name="rpi4 2.7 CpuAcc" timestamp="2025-01-14T03:15:00" tests="3" errors="2" failures="1" skipped="0" time="120.0">
    <properties>
      <property name="target" value="rpi4" />
      <property name="tflite" value="2.7" />
      <property name="backend" value="CpuAcc" />
      <property name="status" value="complete" />
    </properties>
    <testcase name="Prod_Fp32_Test" classname="rpi4.tflite-2_7.CpuAcc.ProdTests" time="0.0">
      <failure message="failed: ReduceTest.cpp:12: ERROR: CHECK( actual[i] == expected[i] ) is NOT correct!" type="failed">INFO: TfLiteArmnnDelegate: Created TfLite ArmNN delegate.
ReduceTest.cpp:12: ERROR: CHECK( actual[i] == expected[i] ) is NOT correct!
  values: CHECK( 6 == 0 )
INFO: Shutdown time: 0.02 ms.
</failure>
    </testcase>
    <testcase name="Pad" classname="rpi4.tflite-2_7.CpuAcc.Suite" time="0.0">
      <error message="crashed with SIGSEGV: pad" type="crashed">pad</error>
    </testcase>
    <testcase name="Lstm" classname="rpi4.tflite-2_7.CpuAcc.Suite" time="120.0">
      <error message="timed out after 2m 00s" type="timeout" />
    </testcase>
  </testsuite>
  <testsuite name="rpi4 2.10 CpuAcc" timestamp="2025-01-14T03:15:00" tests="2" errors="1" failures="0" skipped="0" time="0.0">
    <properties>
      <property name="target" value="rpi4" />
      <property name="tflite" value="2.10" />
      <property name="backend" value="CpuAcc" />
      <property name="status" value="incomplete" />
    </properties>
    <testcase name="Add" classname="rpi4.tflite-2_10.CpuAcc.Suite" time="0.0" />
    <testcase name="Pad" classname="rpi4.tflite-2_10.CpuAcc.Suite" time="0.0">
      <error message="not run (device-lost)" type="not_run">rpi4 2.10 on rpi4-a.lab: device-lost
The link dropped.</error>
    </testcase>
  </testsuite>
  <testsuite name="rpi4 2.7 common" timestamp="2025-01-14T03:15:00" tests="0" errors="0" failures="0" skipped="0" time="0">
    <properties>
      <property name="target" value="rpi4" />
      <property name="tflite" value="2.7" />
      <property name="backend" value="common" />
      <property name="status" value="empty" />
      <property name="bundle" value="9f2c" />
      <property name="observed.tflite" value="2.7.0" />
    </properties>
  </testsuite>
  <testsuite name="phone 2.7 GpuAcc" timestamp="2025-01-14T03:15:00" tests="1" errors="1" failures="0" skipped="0" time="0.0">
    <properties>
      <property name="target" value="phone" />
      <property name="tflite" value="2.7" />
      <property name="backend" value="GpuAcc" />
      <property name="status" value="not_run" />
    </properties>
    <testcase name="list the cases" classname="phone.tflite-2_7.GpuAcc.farm" time="0.0">
      <error message="the cases of this cell could not be listed" type="not_run">phone: unauthorised
R58M123ABC has not authorised this computer. Unlock the phone, and accept the prompt that asks to allow USB debugging.</error>
    </testcase>
  </testsuite>
</testsuites>
