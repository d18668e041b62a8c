// Reads one script per line, in Base64, and answers each with one line: its errors, or nothing.
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Text;
using Microsoft.SqlServer.TransactSql.ScriptDom;

static class ParseTsql
{
    static void Main()
    {
        for (string line; (line = Console.ReadLine()) != null;)
        {
            var script = Encoding.UTF8.GetString(Convert.FromBase64String(line));
            IList<ParseError> errors;
            new TSql130Parser(true).Parse(new StringReader(script), out errors); // SQL Server 2016
            Console.WriteLine(string.Join(" ", errors.Select(error => error.Message.Replace('\n', ' '))));
        }
    }
}
